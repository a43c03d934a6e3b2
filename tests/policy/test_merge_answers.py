"""A plugin that is built from several policies."""

from streamhooks import Flag, Guard, Hold, Release, hookimpl
from streamhooks.policy import merge_answers
from streamhooks.testing import check


def test_the_earliest_hold_stands_and_other_verdicts_keep_their_order():
    first, second = Flag("first"), Flag("second")
    answers = [[first, Hold(7)], None, Hold(3), Release(), (second, Hold(5))]
    assert merge_answers(answers) == [first, second, Hold(3)]
    assert merge_answers([None, first, []]) == [first]


def test_one_policy_does_not_release_what_another_holds():
    guards = [Guard(word, action="redact", replacement="#") for word in ("secret", "plan")]

    class Both:
        @hookimpl
        def stream_delta(self, delta, state):
            return merge_answers(guard.stream_delta(delta, state) for guard in guards)

        @hookimpl
        def stream_passage_end(self, passage, state):
            return merge_answers(guard.stream_passage_end(passage, state) for guard in guards)

    assert check(Both(), "A secret plan.", blocked="secret").text == "A # #."
