"""How addresses are written, apart from what a model adds. These need no model."""

import pytest

from streamhooks_pii.address_view import JoinedAddresses, with_breaks
from streamhooks_pii.addresses import find_addresses
from streamhooks_pii.labels import role_of
from tests.support.runs import every_cut


def found(text):
    return [text[address.start : address.end] for address in find_addresses(text, [])]


@pytest.mark.parametrize(
    "address",
    [
        "1600 Pennsylvania Avenue NW, Washington, DC 20500",
        "350 5th Ave., Suite 3300, New York, NY 10118-0110",
        "12 N. Main St. #4, Portland, OR 97201",
        "Flat 2, 221B Baker Street, London NW1 6XE",
        "14 Oak Close\nLeeds\nLS6 2AB\nUnited Kingdom",
        "290 Bremner Blvd\r\nToronto, ON M5V 3L9",
        "4/18 George St, Sydney NSW 2000",
        "42 MAPLE ROAD, DUBLIN",
        "12 **Elm** Street",
        "Hauptstraße 5a, 10115 Berlin",
        "Karl-Marx-Allee 90, 10243 Berlin",
        "Berliner Str. 12, 60311 Frankfurt am Main",
        "Keizersgracht 123, 1015 CJ Amsterdam",
        "55 bis, rue du Faubourg Saint-Honoré, 75008 Paris",
        "8 avenue de l'Opéra, 75001 Paris",
        "Calle de Alcalá, 42, 28014 Madrid",
        "Av. Paulista, 1578, São Paulo, SP 01310-200",
        "Rua 25 de Março 100",
        "Via Roma 10, 20121 Milano",
        "ul. Długa 7/9, 00-238 Warszawa",
        "Váci utca 3.\nBudapest",
        "Drottninggatan 53, 111 21 Stockholm",
        "Mannerheimintie 10, 00100 Helsinki",
        "İstiklal Caddesi No: 25, Beyoğlu",
        "Jl. Sudirman No. 5, Jakarta 10220",
        "ул. Тверская, д. 7, кв. 12, Москва",
        "Kesk 53\nApt. 4\n80010 Pärnu",
        "P.O. Box 1234, Austin, TX 78701",
        "PSC 802 Box 74\nAPO AE 09499",
        "東京都千代田区丸の内1丁目9番",
        "北京市朝阳区建国路88号",
        "서울시 강남구 테헤란로 152",
    ],
)
def test_an_address_is_found_whole(address):
    assert found(f"Write here: {address}. It will arrive.") == [address]


@pytest.mark.parametrize(
    "text",
    [
        "It is a 10 minute drive, or 5 minutes down the road.",
        "There are 3 easy ways to return it.",
        "Order 48213 ships on 3 March 2025, via DHL.",
        "You have 15 GB Google Drive storage.",
        "The 2 TB Hard Drive costs $49 Today.",
        "In 2008 Wall Street crashed.",
        "Meet at Terminal 5, Gate 22.",
        "Is the store on Main Street open?",
        "Error 404 Not Found",
        "Order ID 55821",
    ],
)
def test_other_numbers_beside_capitals_are_no_address(text):
    assert found(text) == []


@pytest.mark.parametrize(
    "after",
    ["\n\nLondon", "\nPhone: 020 7946 0958", ", 020 7946 0958", ". Anna, call me.", "\nThanks!"],
)
def test_an_address_does_not_run_on(after):
    assert found(f"Ann Lee 12 Main St{after}") == ["12 Main St"]


def joined(pieces):
    reader = JoinedAddresses().reader()
    return "".join(piece.text for text in pieces for piece in reader.feed(text))


def test_only_the_breaks_of_an_address_are_hidden_at_every_cut():
    text = "Hello.\nul. Długa 7\r\n00-238 Warszawa\nsee you. Bye\n"
    [seen] = {joined(pieces) for pieces in every_cut(text)}
    assert seen == "Hello.\nul.␣Długa 7\r␤00-238 Warszawa␤see you. Bye\n"
    assert with_breaks(seen) == text


def test_a_list_that_looks_like_streets_is_not_held_for_ever():
    assert max(map(len, joined(["Item 1\n" * 200]).split("\n"))) < 200


@pytest.mark.parametrize(
    ("role", "labels"),
    [
        ("name", "B-PER I-PERSON I-GIVENNAME S-last_name private_person SURNAME"),
        ("address", "B-STREET I-BUILDINGNUM street_address"),
        ("place", "B-LOC GPE I-CITY B-ZIPCODE"),
        ("other", "B-ORG I-USERNAME B-COMPANYNAME B-IP_ADDRESS LABEL_1"),
        (None, "O"),
    ],
)
def test_the_labels_of_other_models(role, labels):
    assert {role_of(label) for label in labels.split()} == {role}
