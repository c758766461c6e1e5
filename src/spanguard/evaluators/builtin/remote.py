"""An evaluator that runs elsewhere."""

from typing import Any, Self
from urllib.parse import urlsplit

import httpx
from pydantic import Field, model_validator

from spanguard.config.judges import ServiceSettings
from spanguard.config.transport import Url
from spanguard.evaluators.base import Condition, Environment, Evaluation, Evaluator, OpenResult, Source, Subject
from spanguard.evaluators.custom import open_evaluation
from spanguard.evaluators.http_client import Service, ServiceError, url_under
from spanguard.masking.masker import mask_text


class Remote(Evaluator):
    """Calls an HTTP service in Traceloop's execute format."""

    class Options(ServiceSettings):
        url: Url = Field(description="The whole URL, or with `slug` the service's base URL.")
        slug: str = Field("", pattern=r"^[\w.-]*$", description="Adds `/v2/guardrails/SLUG/execute` to the URL.")
        inputs: dict[str, Source] = Field({"text": "targets"}, description="The fields of `input`, and their sources.")
        config: dict[str, Any] = Field(default_factory=dict, description="Sent as `config`.")

        @model_validator(mode="after")
        def _masking_does_not_blind_it(self) -> Self:
            called = {self.slug, *urlsplit(self.url).path.split("/")}
            if called & {"pii-detector", "secrets-detector"} and "mask" not in self.model_fields_set:
                raise ValueError("this detector would get masked text and find nothing; set 'mask' to false or true")
            return self

    Result = OpenResult
    config_only = True
    pass_when = Condition(field="pass", is_true=True)
    lane = "slow"

    def __init__(self, options: Options, environment: Environment) -> None:
        super().__init__(options, environment)
        self.inputs = options.inputs
        url = httpx.URL(options.url)
        if options.slug:
            url = url_under(options.url, f"/v2/guardrails/{options.slug}/execute")
        self._service = environment.share(self, lambda: Service("the remote evaluator", url, options))

    def evaluate(self, subject: Subject) -> Evaluation:
        given = {name: subject.inputs[name] for name in self.inputs}
        sent = {name: mask_text(text) for name, text in given.items()} if self.options.mask else given
        body = {"input": sent, "config": self.options.config}
        match self._service.call(lambda deadline: self._service.post(body, deadline)):
            case {"result": dict(result), "pass": bool(passed)}:
                evaluation = open_evaluation({**result, "pass": passed})
                evaluation.partial = sent != given
                return evaluation
        raise ServiceError("the remote evaluator's reply lacks an object 'result' or a boolean 'pass'")
