"""The numbers that states give to people, confirmed by python-stdnum.

One in ten strings of digits passes a checksum, so a valid number counts only with more evidence:

- It is written in a form that nothing else has, such as Brazil's `390.533.447-05`.
- It follows its own name, as in `PESEL: 44051401359`.
- It is of the configured region, and is written in its usual groups or follows words such as
  "ID number" or "tax ID".
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module

from stdnum.cn import ric

from streamhooks import Detector
from streamhooks_pii.candidates import (
    DASH,
    END,
    SPACE,
    START,
    TO_ASCII_SEPARATORS,
    Span,
    lead_in,
    one_or_more,
    valid_spans,
    whole_words,
)

_SHORTEST = 8  # some modules pad a shorter number with zeros
_CHINESE_FORM = r"[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d{4}[\dXx]"  # with a date of birth
_VARIANTS = {" ": f"[{SPACE}]", "-": f"[{DASH}]"}


@dataclass(frozen=True)
class Scheme:
    """One kind of number. In a form, a space or hyphen also stands for its no-break variants."""

    module: str  # in stdnum, whose packages are named after countries
    names: str  # a pattern for what people call it, in any case
    form: str | None = None  # a pattern for how it is written, unless that is as bare digits
    is_distinctive: bool = False  # whether the form is enough in any region

    @property
    def region(self) -> str:
        return self.module[:2].upper()

    def is_valid(self, text: str) -> bool:
        number = import_module(f"stdnum.{self.module}")
        # Each module drops only its own country's separators, and in Finland one has a meaning.
        return any(map(number.is_valid, {text, _compact(text)}))


class ChineseScheme(Scheme):
    """stdnum would refuse the number of anyone who is older than their county's code."""

    def is_valid(self, text: str) -> bool:
        compact = _compact(text).upper()
        if not re.fullmatch(_CHINESE_FORM, compact):
            return False
        return compact[-1] == ric.calc_check_digit(compact)


SCHEMES = (
    Scheme("ar.cuit", "cui[lt]", r"2[0347]-\d{8}-\d"),
    Scheme("at.vnr", "(?:sozial)?versicherungsnummer|svnr", r"\d{4} \d{6}"),
    Scheme("au.tfn", "tfn|tax file", r"\d{3} \d{3} \d{3}"),
    Scheme(
        "be.nn",
        "rijksregisternummer|registre national|niss|insz",
        r"\d\d\.\d\d\.\d\d-\d{3}[. ]\d\d",
        is_distinctive=True,
    ),
    Scheme("bg.egn", "egn"),
    Scheme("br.cpf", "cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d", is_distinctive=True),
    Scheme("ca.sin", "(?-i:SIN|NAS)|social insurance", r"\d{3}(?: \d{3} |-\d{3}-)\d{3}"),
    Scheme("ch.ssn", "ahv|avs", r"756\.\d{4}\.\d{4}\.\d\d", is_distinctive=True),
    Scheme("cl.rut", "rut|(?-i:RUN)", r"\d\d?\.\d{3}\.\d{3}-[\dkK]", is_distinctive=True),
    ChineseScheme("cn.ric", "身份证|resident identity", _CHINESE_FORM, is_distinctive=True),
    Scheme("cz.rc", "rodn[eé] [cč][ií]slo", r"\d{6}/\d{4}"),
    Scheme("de.idnr", "steuer.?id|(?:steuer)?identifikationsnummer|idnr", r"\d\d(?: \d{3}){3}"),
    Scheme("dk.cpr", "cpr", r"\d{6}-\d{4}"),
    Scheme("ee.ik", "isikukood"),
    Scheme("es.dni", "dni|nif", r"\d{8}-?[A-Z]"),
    Scheme("es.nie", "nie|nif", r"[XYZ]-?\d{7}-?[A-Z]", is_distinctive=True),
    Scheme("fi.hetu", "hetu|henkil[oö]tunnus", r"\d{6}(?:-|A)\d{3}[\dA-Y]"),
    Scheme(
        "fr.nir",
        "nir|insee|s[eé]curit[eé] sociale",
        r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d",
        is_distinctive=True,
    ),
    Scheme("gb.nhs", "nhs", r"\d{3} \d{3} \d{4}"),
    Scheme("gr.amka", "amka"),
    Scheme("hr.oib", "oib"),
    Scheme("id.nik", "nik|ktp"),
    Scheme("ie.pps", "ppsn?", r"\d{7}[A-W][A-Z]?"),
    Scheme("il.idnr", "teudat zehut"),
    Scheme("in_.aadhaar", "aadhaa?r", r"\d{4} \d{4} \d{4}"),
    Scheme("in_.pan", "(?-i:PAN)|permanent account", r"[A-Z]{5}\d{4}[A-Z]"),
    Scheme("is_.kennitala", "kennitala", r"\d{6}-\d{4}"),
    Scheme(
        "it.codicefiscale",
        "codice fiscale",
        r"[A-Z]{6}\d\d[A-Z]\d[\dL-V][A-Z][\dL-V]{3}[A-Z]",
        is_distinctive=True,
    ),
    Scheme("jp.in_", "マイナンバー|個人番号|individual number", r"\d{4} \d{4} \d{4}"),
    Scheme("kr.rrn", "rrn|주민등록번호|resident registration", r"\d{6}-\d{7}"),
    Scheme("lt.asmens", "asmens kodas"),
    Scheme("mx.curp", "curp", r"[A-Z]{4}\d{6}[HMX][A-Z]{5}[\dA-Z]\d", is_distinctive=True),
    Scheme("my.nric", "nric|mykad", r"\d{6}-\d\d-\d{4}"),
    Scheme("nl.bsn", "bsn|burgerservicenummer", r"\d{4}\.\d\d\.\d{3}"),
    Scheme("no.fodselsnummer", "f[oø]dselsnummer|personnummer", r"\d{6} \d{5}"),
    Scheme("nz.ird", "ird", r"\d{2,3}-\d{3}-\d{3}"),
    Scheme("pk.cnic", "cnic", r"\d{5}-\d{7}-\d"),
    Scheme("pl.pesel", "pesel"),
    Scheme("pt.nif", "nif|contribuinte"),
    Scheme("ro.cnp", "cnp"),
    Scheme("se.personnummer", "personnummer", r"(?:19|20)?\d{6}-\d{4}"),
    Scheme("si.emso", "em[sš]o"),
    Scheme("sk.rc", "rodn[eé] [cč][ií]slo", r"\d{6}/\d{4}"),
    Scheme("th.pin", "thai id", r"\d-\d{4}-\d{5}-\d\d-\d", is_distinctive=True),
    Scheme("tr.tckimlik", "kimlik|tckn"),
    Scheme("us.itin", "itin", r"9\d\d-\d\d-\d{4}"),
    Scheme("za.idnr", "south african id", r"\d{6} \d{4} \d\d ?\d"),
)

_GENERAL_NAMES = (
    "(?:national|personal|citizen|tax|taxpayer|my|your|his|her)[ _-]?id"
    "|id[ _-]?(?:number|no|card)|identity|identification|social security"
)
_RUN = (
    rf"{START}[A-Za-z]{{0,6}}[0-9][A-Za-z0-9]*"
    rf"(?:[{SPACE}{DASH}./+](?:[0-9][A-Za-z0-9]*|[A-Z]{{1,2}}))*{END}"
)
_TOKEN = re.compile("[A-Za-z0-9]+")


def national_id_detector(region: str) -> Detector:
    """Return the detector of the kind `national_id`, for a country code such as `BR`."""
    cues = {scheme: re.compile(_cue(scheme, region)) for scheme in SCHEMES}
    forms = {
        scheme: re.compile(_form_pattern(scheme.form))
        for scheme in SCHEMES
        if scheme.form and (scheme.is_distinctive or scheme.region == region)
    }
    names = [scheme.names for scheme in SCHEMES]
    if any(scheme.region == region for scheme in SCHEMES):
        names.append(_GENERAL_NAMES)
    after_a_cue = lead_in(whole_words(f"(?i:{'|'.join(names)})"), max_words=3)
    after_a_cue += one_or_more(_RUN)
    pattern = "|".join([after_a_cue, *(form.pattern for form in forms.values())])
    locate = partial(_locate, cues, forms)
    return Detector("national_id", pattern, locate=locate, replacement="[national_id]")


def _compact(text: str) -> str:
    return "".join(_TOKEN.findall(text))


def _cue(scheme: Scheme, region: str) -> str:
    names = f"{scheme.names}|{_GENERAL_NAMES}" if scheme.region == region else scheme.names
    return whole_words(f"(?i:{names})")


def _form_pattern(form: str) -> str:
    """Return a pattern for a form that is not a part of a longer series of groups."""
    form = re.sub(r"\[[^]]*\]|[ -]", lambda part: _VARIANTS.get(part[0], part[0]), form)
    return rf"{START}(?<![0-9]-)(?a:{form}){END}"


def _locate(
    cues: dict[Scheme, re.Pattern[str]], forms: dict[Scheme, re.Pattern[str]], candidate: str
) -> Iterator[Span]:
    candidate = candidate.translate(TO_ASCII_SEPARATORS)
    named = [scheme for scheme, cue in cues.items() if cue.search(candidate)]

    def is_national_id(text: str) -> bool:
        if len(_compact(text)) < _SHORTEST:
            return False
        written = [scheme for scheme, form in forms.items() if form.fullmatch(text)]
        return any(scheme.is_valid(text) for scheme in named + written)

    return valid_spans(candidate, _TOKEN, is_national_id, max_tokens=7)
