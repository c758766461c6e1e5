"""Evaluators that test text against a regular expression."""

from pydantic import BaseModel, Field, field_validator

from spanguard.config.policies import Condition
from spanguard.config.section import Section
from spanguard.detectors.patterns import to_utf8
from spanguard.evaluators.base import Evaluation, Evaluator, Subject
from spanguard.evaluators.text import separate_texts, well_formed
from spanguard.evaluators.user_pattern import user_pattern


class MatchOptions(Section):
    should_match: bool = Field(True, description="False passes only text in which the pattern does not occur.")
    case_sensitive: bool = Field(True, description="False ignores case.")
    dot_include_nl: bool = Field(False, description="Lets `.` match a line break.")
    multi_line: bool = Field(False, description="Lets `^` and `$` match at each line.")


class RegexOptions(MatchOptions):
    regex: str = Field(description="In RE2 syntax. It may match anywhere, unless anchored with `^` and `$`.")

    @field_validator("regex")
    @classmethod
    def _compiles(cls, regex: str) -> str:
        user_pattern(regex)
        return regex


class _RegexTest(Evaluator):
    class Result(BaseModel):
        is_valid_regex: bool

    pass_when = Condition(field="is_valid_regex", is_true=True)

    def test(self, regex: str, subject: Subject) -> Evaluation:
        options: MatchOptions = self.options
        flags = "i" * (not options.case_sensitive) + "s" * options.dot_include_nl + "m" * options.multi_line
        pattern = user_pattern(regex, flags)
        found = (pattern.occurs_in(to_utf8(well_formed(text))) for text in separate_texts(subject))
        valid = all(occurs == options.should_match for occurs in found)
        explanation = "the pattern occurs" if valid == options.should_match else "the pattern does not occur"
        return Evaluation(self.Result(is_valid_regex=valid), explanation=explanation)


class RegexValidator(_RegexTest):
    """Tests that a regular expression occurs in the text, or that it does not."""

    slug = "regex-validator"
    Options = RegexOptions

    def evaluate(self, subject: Subject) -> Evaluation:
        return self.test(self.options.regex, subject)


class PlaceholderRegex(_RegexTest):
    """Tests the text against a regular expression that comes with each call."""

    slug = "placeholder-regex"
    Options = MatchOptions
    inputs = {"text": "targets", "placeholder_value": "given"}  # noqa: RUF012

    def evaluate(self, subject: Subject) -> Evaluation:
        return self.test(subject.inputs["placeholder_value"], subject)
