"""What the labels of a token-classification model mean to this plugin."""

from __future__ import annotations

import re
from typing import Literal, TypeAlias

# A place counts only as part of an address. "other" is any other entity, such as a company.
Role: TypeAlias = Literal["name", "address", "place", "other"]

_LABELS: dict[Role, str] = {
    "name": """
        PER PERS PERSON PERSONNAME PRIVATEPERSON NAME FULLNAME GIVENNAME FIRSTNAME FORENAME
        MIDDLENAME LASTNAME SURNAME FAMILYNAME NAMEGIVEN NAMEFAMILY NAMESTUDENT PATIENT DOCTOR
        STAFF HCW
    """,
    "address": """
        ADDRESS ADDR PRIVATEADDRESS STREET STREETNAME STREETADDRESS LOCATIONADDRESS SECADDRESS
        SECONDARYADDRESS BUILDING BUILDINGNUM BUILDINGNUMBER HOUSENUMBER
    """,
    "place": """
        LOC LOCATION GPE FAC PLACE CITY TOWN COUNTY STATE COUNTRY ZIP ZIPCODE POSTCODE POSTALCODE
    """,
}
_ROLES = {label: role for role, labels in _LABELS.items() for label in labels.split()}
_POSITION = re.compile(r"^[BIESLU][-_]")  # whether a token begins, continues or ends its entity


def role_of(label: str) -> Role | None:
    """The role of a label such as `B-PER` or `first_name`, or `None` for plain text."""
    bare = re.sub("[^A-Z]", "", _POSITION.sub("", label.upper()))
    if bare == "O":
        return None
    return _ROLES.get(bare, "other")
