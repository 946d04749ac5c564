"""A model on an ollama server. It has no tools, so the prompt is all that it sees."""

import json
import os
from dataclasses import replace
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit

from factory.agents import ollama_client
from factory.agents.grants import PYTHON, PYTHON_FILES
from factory.agents.ollama_options import REQUEST_FIELDS, check_options, parse_option
from factory.agents.program import KnownAgent
from factory.agents.protocol import Failed, Outage, Request, Result
from factory.agents.stream import EventStream, Json, as_count, as_object, as_text
from factory.config.agents import AgentSpec
from factory.config.load import Config
from factory.model.checks import Check
from factory.model.errors import UsageError
from factory.model.usage import Usage
from factory.process.launcher import Launcher

_BYTES_PER_TOKEN = 3  # a low guess, so that the context is large enough
_TOKENS_FOR_ANSWER = 4096


class OllamaStream(EventStream):
    """Reads the events of `/api/chat`. Each holds a small piece of the answer."""

    _unfinished_line = ""

    def read(self, event: Json) -> None:
        piece = as_text(as_object(event.get("message")).get("content"))
        self.last_message += piece
        self._log_whole_lines(piece)

        if event.get("done"):
            self._log_whole_lines("\n")
            self.ended = True
            self.usage = Usage(
                input=as_count(event.get("prompt_eval_count")),
                output=as_count(event.get("eval_count")),
            )
            if event.get("done_reason") == "length":
                self.reached_cap = True
                self.error = "was cut off"
        if error := as_text(event.get("error")):
            self.outage = Outage(f"server error: {error:.300}")

    def _log_whole_lines(self, piece: str) -> None:
        *lines, self._unfinished_line = (self._unfinished_line + piece).split("\n")
        for line in lines:
            self.log(line)


class OllamaAgent(KnownAgent):
    """Sends each prompt to the server that OLLAMA_HOST names."""

    name = "ollama"
    stream = OllamaStream

    def __init__(self, spec: AgentSpec, config: Config, launcher: Launcher) -> None:
        super().__init__(spec, config, launcher)
        self._options = dict(map(parse_option, spec.args))
        self._server = _server_url()

    def run(self, request: Request) -> Result:
        options = {"num_ctx": _context_size(request.prompt), **self._options}
        body: Json = {"model": self.spec.model, "truncate": False, "shift": False}
        body["options"] = options
        for name in options.keys() & REQUEST_FIELDS:
            body[name] = options.pop(name)
        command = [*PYTHON, ollama_client.__file__, f"{self._server}/api/chat", json.dumps(body)]
        child = self.program.child(command, request.cwd)
        if self.config.settings.network_allow is not None:  # this call is the loop's own
            child = replace(child, sandboxed=False)
        result = self.program.run(replace(child, readable=PYTHON_FILES), request)
        if isinstance(result, Failed) and result.reached_cap:
            result = self._cut_off(result.usage)
        usage = replace(result.usage, cost_usd=0.0)
        return replace(result, usage=usage, model=self.spec.model or "")

    def _cut_off(self, usage: Usage) -> Failed:
        """The server gives the same reason for both limits, so the count of tokens decides."""
        limit = as_count(self._options.get("num_predict"))
        name = "num_predict" if limit and (usage.output or 0) >= limit else "num_ctx"
        reason = f'{self.name}\'s answer was cut off: raise {name} in "args"'
        return Failed(reason, usage, reached_cap=name in self._options)

    def checks(self, *, builds: bool) -> list[Check]:
        return [self._check_server(), *check_options(self._options)]

    def _check_server(self) -> Check:
        model = self.spec.model
        try:
            ollama_client.post(f"{self._server}/api/show", {"model": model}, timeout=3).close()
        except (OSError, HTTPException) as error:
            if isinstance(error, HTTPError) and error.code == 404:
                fix = f"run ollama pull {model}"
                return Check("FAIL", self.name, f"has no model {model}", fix)
            fix = "run ollama serve, or set OLLAMA_HOST"
            return Check("WARN", self.name, f"no answer from {self._server}", fix)
        return Check("OK", self.name, f"{self._server} has {model}")


def _context_size(prompt: str) -> int:
    """Rounds up to a power of two, because each new size makes the server reload the model."""
    tokens = len(prompt.encode(errors="replace")) // _BYTES_PER_TOKEN + _TOKENS_FOR_ANSWER
    return 1 << tokens.bit_length()


def _server_url() -> str:
    host = os.environ.get("OLLAMA_HOST", "").strip().rstrip("/") or "127.0.0.1"
    has_scheme = "://" in host
    try:
        url = urlsplit(host if has_scheme else f"http://{host}")
        has_port = bool(url.port)
    except ValueError:
        raise UsageError(
            f"OLLAMA_HOST {host!r} is not an address: give one such as 127.0.0.1:11434"
        ) from None

    address = url.netloc
    if not url.hostname:
        address = f"127.0.0.1{address}"
    if not has_port and not has_scheme:
        address += ":11434"
    return f"{url.scheme}://{address}{url.path}"
