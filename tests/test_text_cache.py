"""The cache of what was worked out about texts."""

from streamhooks.policy import TextCache


def test_the_least_recently_used_go_once_the_sizes_add_up():
    cache = TextCache(10)
    for text in "abb":
        cache.put(cache.key(text), text.upper(), 4)
    cache.get(cache.key("a"))
    cache.put(cache.key("c"), "C", 4)
    cache.put(cache.key("d"), "D", 11)
    assert [cache.get(cache.key(text)) for text in "abcd"] == ["A", None, "C", None]


def test_a_key_means_nothing_outside_its_cache():
    assert TextCache(1).key("555-0100") != TextCache(1).key("555-0100")


def test_different_texts_have_different_keys():
    cache = TextCache(1)
    texts = [("ab", "c"), ("a", "bc"), ("abc",), ("abc", ""), ("\ud83d",), ("\ud83e",), ("?",)]
    assert len({cache.key(*each) for each in texts}) == len(texts)
