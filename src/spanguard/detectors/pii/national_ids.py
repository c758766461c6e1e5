"""National identity and tax numbers of people. python-stdnum checks their check digits."""

from collections.abc import Iterator
from importlib import import_module
from typing import NamedTuple

from spanguard.detectors.context import before
from spanguard.detectors.patterns import WORD_START, Pattern
from spanguard.detectors.pii.numbers import (
    SEVEN_DIGITS,
    labelled_other_than_id,
    stands_alone,
)
from spanguard.detectors.rules import CERTAIN, CUED, Found, NearCueRule, Rule


class _Scheme(NamedTuple):
    type: str
    module: str  # in python-stdnum; empty if the number has no check digit
    names: str  # what people call it
    telling: str = ""  # a form that needs no name beside it
    plain: str = ""  # a form that does
    screen: str = SEVEN_DIGITS


def _digits(count: int) -> str:
    return rf"\d(?:[ ./-]?\d){{{count - 1}}}"


_NINO = r"[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z] ?\d\d ?\d\d ?\d\d ?[A-D]"
_BIRTH_DATE = r"\d\d[01]\d[0-3]\d"
_SCHEMES = (
    _Scheme("AU_TFN", "au.tfn", "tfn|tax file", plain=_digits(9)),
    _Scheme(
        "BE_NN",
        "be.nn",
        "rijksregister[a-z]*|registre national|niss|insz",
        r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d",
        _digits(11),
    ),
    _Scheme("BR_CPF", "br.cpf", "cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d", _digits(11)),
    _Scheme("CA_SIN", "ca.sin", "sin|nas|social insurance|assurance sociale", plain=_digits(9)),
    _Scheme("CH_AHV", "ch.ssn", "ahv|avs", r"756\.\d{4}\.\d{4}\.\d\d", r"756\d{10}"),
    _Scheme("CL_RUT", "cl.rut", "rut", r"\d\d?\.\d{3}\.\d{3}-[\dkK]", r"\d{7,8}-?[\dkK]"),
    _Scheme("CN_RIC", "cn.ric", "", rf"[1-8]\d{{5}}(?:19|20){_BIRTH_DATE}\d{{3}}[\dXx]"),
    _Scheme("CZ_RC", "cz.rc", "rodné číslo|birth number", plain=r"\d{6}/?\d{4}"),
    _Scheme("DE_TAX_ID", "de.idnr", "steuer[a-z-]*|idnr|identifikationsnummer", plain=_digits(11)),
    _Scheme("DK_CPR", "dk.cpr", "cpr", plain=r"\d{6}-?\d{4}"),
    _Scheme("ES_DNI", "es.dni", "dni|nif", r"\d{8}-?[A-Z]", r"\d\d\.?\d{3}\.?\d{3}[ -]?[A-Za-z]"),
    _Scheme(
        "ES_NIE", "es.nie", "nie|nif", r"[XYZ]-?\d{7}-?[A-Z]", r"[XYZxyz][ -]?\d{7}[ -]?[A-Za-z]", r"[XYZxyz][ -]?\d{7}"
    ),
    _Scheme("FI_HETU", "fi.hetu", "hetu|henkilötunnus", r"[0-3]\d[01]\d{3}[A-]\d{3}[\dA-Y]", screen=r"\d{6}[A-]\d{3}"),
    _Scheme(
        "FR_NIR", "fr.nir", "nir|insee|s[eé]cu|sécurité sociale", r"[12] \d\d \d\d \d\d \d{3} \d{3} \d\d", _digits(15)
    ),
    _Scheme("IE_PPS", "ie.pps", "ppsn?", plain=r"\d{7}[A-W][A-Z]?"),
    _Scheme("IL_ID", "il.idnr", "teudat zehut|israeli id|תעודת זהות|ת\\.ז", plain=_digits(9)),
    _Scheme("IN_AADHAAR", "in_.aadhaar", "aadhaa?r|uidai|आधार", plain=_digits(12)),
    _Scheme("IN_PAN", "in_.pan", "", r"[A-Z]{3}P[A-Z]\d{4}[A-Z]", screen=r"P[A-Z]\d{4}[A-Z]"),
    _Scheme(
        "IT_FISCAL_CODE",
        "it.codicefiscale",
        "",
        r"(?i:[A-Z]{6}\d\d[A-EHLMPRST]\d\d[A-Z]\d\d[\dLMNP-V][A-Z])",
        screen=r"(?i:\d\d[A-EHLMPRST]\d\d[A-Z]\d\d[\dLMNP-V][A-Z])(?:\b|_)",  # to its end, or most hex ids would fit
    ),
    _Scheme("JP_MY_NUMBER", "jp.in_", "マイナンバー|個人番号|individual number", plain=_digits(12)),
    _Scheme("KR_RRN", "kr.rrn", "rrn|주민[가-힣]*|resident registration", rf"{_BIRTH_DATE}-[1-8]\d{{6}}", r"\d{13}"),
    _Scheme("MX_CURP", "mx.curp", "", r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d", screen=r"\d{6}[HM][A-Z]"),
    _Scheme("NL_BSN", "nl.bsn", "bsn|burgerservicenummer|sofinummer", plain=_digits(9)),
    _Scheme("NO_FNR", "no.fodselsnummer", "fødselsnummer|fnr|personnummer", plain=_digits(11)),
    _Scheme("PL_PESEL", "pl.pesel", "pesel", plain=r"\d{11}"),
    _Scheme("PT_NIF", "pt.nif", "nif|contribuinte", plain=_digits(9)),
    _Scheme("RO_CNP", "ro.cnp", "cnp", plain=r"\d{13}"),
    _Scheme(
        "SE_PERSONNUMMER",
        "se.personnummer",
        "personnummer|personnr",
        rf"(?:19|20)?{_BIRTH_DATE}-\d{{4}}",
        r"\d{10}(?:\d\d)?",
    ),
    _Scheme("TH_PIN", "th.pin", "thai id|บัตรประชาชน", r"\d-\d{4}-\d{5}-\d\d-\d", _digits(13)),
    _Scheme("TR_KIMLIK", "tr.tckimlik", "kimlik|tckn", plain=r"\d{11}"),
    _Scheme("UK_NHS", "gb.nhs", "nhs", plain=_digits(10)),
    _Scheme("UK_NINO", "", "nino|national insurance|ni no|ni number", plain=_NINO, screen=r"\d\d ?\d\d ?\d\d ?[A-D]"),
    _Scheme("US_ITIN", "us.itin", "itin", r"9\d\d-\d\d-\d{4}", _digits(9)),
    _Scheme("ZA_ID", "za.idnr", "south african id|r?sa id", plain=_digits(13)),
)
_ANY_SCHEME = r"(?i:(?:national|tax|taxpayer|citizen|personal)[ _]?id(?:\b|enti)|identity (?:number|card))"


def _as_words(names: str) -> str:
    """ASCII names must be whole words. Word boundaries mean nothing beside other letters."""
    words = "|".join(name for name in names.split("|") if name.isascii())
    others = [name for name in names.split("|") if not name.isascii()]
    return "(?i:{})".format("|".join([rf"{WORD_START}(?:{words})(?:\b|_)", *others]))


def _passes(module: str, number: bytes) -> bool:
    try:
        return bool(import_module(f"stdnum.{module}").is_valid(number.decode().replace(".", "")))
    except KeyError:  # from cn.ric, for a known province with an unknown county
        return False


def _rules(scheme: _Scheme) -> Iterator[Rule]:
    cues = [_as_words(scheme.names), _ANY_SCHEME] if scheme.names else [_ANY_SCHEME]
    named = Pattern("|".join(cues))

    def is_valid(text: bytes, start: int, end: int) -> bool:
        return stands_alone(text, start, end) and (not scheme.module or _passes(scheme.module, text[start:end]))

    def telling(text: bytes, start: int, end: int) -> Found:
        preceding = before(text, start)
        other = labelled_other_than_id(preceding) and not named.occurs_in(preceding)
        return (start, end, CERTAIN) if not other and is_valid(text, start, end) else None

    def plain(text: bytes, start: int, end: int) -> Found:
        near = before(text, start) + b" " + text[end : end + 32]
        return (start, end, CUED) if named.occurs_in(near) and is_valid(text, start, end) else None

    if scheme.telling:
        yield Rule(scheme.type, scheme.telling, telling, screen=scheme.screen, cue=WORD_START + scheme.telling)
    for cue in cues if scheme.plain else ():
        yield NearCueRule(scheme.type, rf"\b{scheme.plain}\b", plain, screen=scheme.screen, cue=cue)


RULES = [rule for scheme in _SCHEMES for rule in _rules(scheme)]
