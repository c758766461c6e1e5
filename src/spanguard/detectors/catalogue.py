"""All rules for PII and secrets, and the names by which users choose among them."""

from collections.abc import Iterable, Set
from functools import cache
from types import ModuleType

from spanguard.common.errors import UsageError, did_you_mean
from spanguard.detectors.people import addresses, birth_dates, name_fields, names
from spanguard.detectors.pii import cards, emails, ibans, ip_addresses, national_ids, phones, security_codes, ssns
from spanguard.detectors.placeholders import placeholder_rules
from spanguard.detectors.rules import Rule, RuleSet, cues_of, screens_of
from spanguard.detectors.screens import Screens
from spanguard.detectors.secrets import (
    assignments,
    commands,
    connections,
    credentials,
    fields,
    forms,
    private_keys,
    providers,
)


def _rules_of(*modules: ModuleType) -> list[Rule]:
    return [rule for module in modules for rule in module.RULES]


_PII = _rules_of(emails, cards, security_codes, ibans, ssns, national_ids, ip_addresses, phones)
_SECRETS = _rules_of(private_keys, providers, credentials, assignments, commands, connections, forms)
_PEOPLE = _rules_of(addresses, birth_dates, name_fields, names)
_FOR_GUARDS = _SECRETS + _PII + _PEOPLE
_FOR_MASKING = _FOR_GUARDS + fields.RULES

# RE2 builds an automaton's states as texts need them, at a hundred times the cost of a pass. So the prefilter and all
# rule sets share these. With people too, one automaton would need so many states that four passes cost less.
_SHARED_SCREENS = (
    screens_of(_PII),
    screens_of(_SECRETS + _PII + fields.RULES),
    screens_of(_PII, providers.RULES, _SECRETS + fields.RULES, _PEOPLE),
)
_SHARED_CUES = cues_of(_FOR_MASKING)

PII_TYPES = frozenset(rule.type for rule in _PII)
SECRET_TYPES = frozenset(rule.type for rule in _SECRETS)
ALL_TYPES = PII_TYPES | SECRET_TYPES
# Ordinary text is full of these, so they are masked only in GenAI content, and are findings only on request.
PEOPLE_TYPES = frozenset(rule.type for rule in _PEOPLE)
NAME_TYPES = frozenset({"PERSON", "LOCATION", "ORGANIZATION"})  # a model can find these

# Groups, and the names that other tools use.
_OTHER_NAMES: dict[str, Set[str]] = {
    "PII": PII_TYPES,
    "SECRET": SECRET_TYPES,
    "SECRETS": SECRET_TYPES,
    "EMAIL_ADDRESS": {"EMAIL"},
    "PHONE_NUMBER": {"PHONE"},
    "CARD": {"CREDIT_CARD"},
    "PAYMENT_CARD": {"CREDIT_CARD"},
    "IBAN_CODE": {"IBAN"},
    "SSN": {"US_SSN"},
    "NAME": {"PERSON"},
    "ADDRESS": {"STREET_ADDRESS"},
    "DATE_OF_BIRTH": {"BIRTH_DATE"},
    "DOB": {"BIRTH_DATE"},
    "CVV": {"CARD_SECURITY_CODE"},
    "IP": {"IP_ADDRESS"},
    "NATIONAL_ID": {rule.type for rule in _rules_of(ssns, national_ids)},
}


def types_named(entities: Iterable[str], among: frozenset[str]) -> frozenset[str]:
    """The types that a user's list of entities stands for, in any letter case."""
    known = {type.upper(): {type} for type in among} | {
        name: set(types) for name, types in _OTHER_NAMES.items() if types <= among
    }
    chosen: set[str] = set()
    for name in entities:
        spelled = name.strip().upper().replace("-", "_").replace(" ", "_")
        if spelled not in known:
            raise UsageError(f"unknown entity '{name}'{did_you_mean(spelled, known)}")
        chosen |= known[spelled]
    if not chosen:
        raise UsageError("'entities' is empty, so nothing would be found; leave it out to find everything")
    return frozenset(chosen)


def screens_for(patterns: Iterable[str]) -> Screens:
    """The smallest shared screens that have all of these patterns that any has."""
    wanted = _SHARED_SCREENS[-1].patterns.intersection(patterns)
    return next(screens for screens in _SHARED_SCREENS if wanted <= screens.patterns)


@cache
def rule_set(types: frozenset[str], *, placeholders: bool = False, for_masking: bool = False) -> RuleSet:
    rules = [rule for rule in (_FOR_MASKING if for_masking else _FOR_GUARDS) if rule.type in types]
    if placeholders:
        return RuleSet(rules + placeholder_rules(sorted(types)))
    return RuleSet(rules, screens_for(rule.screen for rule in rules), _SHARED_CUES)
