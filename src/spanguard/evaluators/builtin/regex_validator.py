"""Evaluators that test text against a regular expression."""

from itertools import islice

from pydantic import BaseModel, Field, field_validator

from spanguard.common.text import well_formed
from spanguard.evaluators.base import Condition, Evaluation, Evaluator, Match, Section, Subject
from spanguard.evaluators.builtin.text import separate_texts
from spanguard.evaluators.builtin.user_pattern import user_pattern
from spanguard.model.interaction import Passage

_MOST_MATCHES = 10_000  # in one text; a last match then covers all the rest


class MatchOptions(Section):
    should_match: bool = Field(True, description="False passes only text in which the pattern does not occur.")
    case_sensitive: bool = Field(True, description="False ignores case.")
    dot_include_nl: bool = Field(False, description="Lets `.` match a line break.")
    multi_line: bool = Field(False, description="Lets `^` and `$` match at each line.")


class _RegexTest(Evaluator):
    class Result(BaseModel):
        is_valid_regex: bool

    pass_when = Condition(field="is_valid_regex", is_true=True)
    conceals = True

    def test(self, regex: str, subject: Subject) -> Evaluation:
        options: MatchOptions = self.options
        flags = {"i": not options.case_sensitive, "s": options.dot_include_nl, "m": options.multi_line}
        pattern = user_pattern(regex, "".join(flag for flag, is_set in flags.items() if is_set))
        texts = [well_formed(text) for text in separate_texts(subject)]
        wrong = [text for text in texts if (pattern.search(text) is not None) != options.should_match]
        own = {passage.text: passage for passage in subject.passages}
        matches = [
            Match(
                own.get(text) or Passage("output", text),
                found.start(),
                found.end() if count < _MOST_MATCHES else len(text),
                "regex_match",
            )
            for text in wrong
            for count, found in enumerate(islice(pattern.finditer(text), _MOST_MATCHES), 1)
            if found.end() > found.start()
        ]
        explanation = "the pattern does not occur" if bool(wrong) == options.should_match else "the pattern occurs"
        return Evaluation(self.Result(is_valid_regex=not wrong), explanation=explanation, matches=matches)


class RegexValidator(_RegexTest):
    """Tests that a regular expression occurs in the text, or that it does not."""

    class Options(MatchOptions):
        regex: str = Field(description="In RE2 syntax. It may match anywhere, unless anchored with `^` and `$`.")

        @field_validator("regex")
        @classmethod
        def _compiles(cls, regex: str) -> str:
            user_pattern(regex)
            return regex

    def evaluate(self, subject: Subject) -> Evaluation:
        return self.test(self.options.regex, subject)


class PlaceholderRegex(_RegexTest):
    """Tests the text against a regular expression that comes with each call."""

    Options = MatchOptions
    inputs = {"text": "targets", "placeholder_value": "given"}  # noqa: RUF012

    def evaluate(self, subject: Subject) -> Evaluation:
        return self.test(subject.inputs["placeholder_value"], subject)
