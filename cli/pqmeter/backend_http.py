"""The commands' backend, on a pqmeter server."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx
import polars as pl
from pydantic import TypeAdapter

from pqmeter_analysis.model.adoption import Adoption, AdoptionOptions
from pqmeter_analysis.model.errors import ReportError
from pqmeter_analysis.model.experiment import Experiment
from pqmeter_analysis.model.options import ReportOptions
from pqmeter_analysis.model.report import Report
from pqmeter_api.models import DeadLetters
from pqmeter_api.tokens import (
    ADMIN_VARIABLE,
    CLIENT_VARIABLE,
    READ_VARIABLE,
    WRITE_VARIABLE,
    tokens_in,
)
from pqmeter_ingest.export import ExportFormat, encode_records
from pqmeter_ingest.files.importer import Imported
from pqmeter_ingest.files.options import FileError, ImportOptions, Progress
from pqmeter_ingest.files.unpack import blocks_of
from pqmeter_ingest.intake import Receipt
from pqmeter_store.dead_letters import DeadLetter
from pqmeter_store.deletion import Deleted
from pqmeter_store.engine import StoreError
from pqmeter_store.runs import Run
from pqmeter_store.vantages import Vantage

# At up to 1.6 kB each, they stay under the limit of a post.
_RECORDS_A_POST = 20_000


def _without_secrets(url: str) -> str:
    """A URL as a message may show it: without a user, a password or a query."""
    return re.sub(r"^(\w+://)?.*@|[?#].*", r"\1", url, flags=re.DOTALL)


def _authorisation(method: str) -> dict[bytes, bytes]:
    variables = {
        "GET": (CLIENT_VARIABLE, READ_VARIABLE),
        "POST": (CLIENT_VARIABLE, WRITE_VARIABLE),
        "DELETE": (ADMIN_VARIABLE, CLIENT_VARIABLE),
    }
    for variable in variables[method]:
        for token in tokens_in(variable):
            if not token.isprintable():
                raise StoreError(
                    f"the token in {variable} has a line break or a control character; remove it"
                )
            return {b"Authorization": b"Bearer " + token.encode()}
    return {}


class HttpBackend:
    def __init__(
        self, url: str, *, use_proxies: bool = True, admin_token: str | None = None
    ) -> None:
        self._admin_token = admin_token
        self._url = _without_secrets(url)
        timeout = httpx.Timeout(3600, connect=10)
        try:
            self._client = httpx.Client(base_url=url, timeout=timeout, trust_env=use_proxies)
        except (httpx.InvalidURL, UnicodeError):
            # The library's message quotes parts of the URL, and one may be the password.
            raise StoreError(
                f"{self._url} is not a server's URL; write it like https://HOST:PORT"
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._client.close()

    def experiments(self, *, with_fields: bool = False) -> list[Experiment]:
        reply = self._call("GET", "/v1/experiments", params={"fields": with_fields})
        return [Experiment(**each) for each in reply.json()]

    def report(self, experiment: str, options: ReportOptions) -> Report:
        reply = self._call(
            "GET",
            f"/v1/experiments/{quote(experiment, safe='')}/report",
            params=options.model_dump(mode="json", exclude_defaults=True),
        )
        return Report.model_validate_json(reply.content)

    def adoption(self, experiment: str, options: AdoptionOptions) -> Adoption:
        path = f"/v1/experiments/{quote(experiment, safe='')}/adoption"
        reply = self._call("GET", path, params=options.model_dump(exclude_defaults=True))
        return Adoption.model_validate_json(reply.content)

    def store_lines(self, data: bytes, *, source: str, first_line: int = 1) -> Receipt:
        receipt = TypeAdapter(Receipt).validate_json(
            self._call("POST", "/v1/records", content=data).content
        )
        refusals = (
            replace(each, source=source, line=each.line + first_line - 1)
            for each in receipt.refusals
        )
        return replace(receipt, refusals=tuple(refusals))

    def store_records(self, records: pl.DataFrame) -> None:
        for lines in encode_records(records.iter_slices(_RECORDS_A_POST), "jsonl"):
            if refusals := self.store_lines(lines, source="the batch").refusals:
                raise StoreError(f"the server refused a record: {refusals[0].reason}")

    def import_file(
        self, path: Path, options: ImportOptions, *, source: str, progress: Progress
    ) -> Imported:
        flags = {name: value for name, value in asdict(options).items() if value}
        if options.tool:
            flags["from"] = flags.pop("tool")
        progress("importing on the server", 0)
        try:
            reply = self._call(
                "POST", "/v1/imports", params=flags | {"name": source}, content=blocks_of(path)
            )
        except ReportError as error:
            raise FileError(str(error)) from error
        return TypeAdapter(Imported).validate_json(reply.content)

    def export(self, experiment: str, export_format: ExportFormat) -> Iterator[bytes]:
        path = f"/v1/experiments/{quote(experiment, safe='')}/records"
        with self._reply("GET", path, params={"format": export_format}) as reply:
            yield from reply.iter_bytes()

    def runs(self, experiment: str) -> list[Run]:
        reply = self._call("GET", f"/v1/experiments/{quote(experiment, safe='')}/runs")
        return TypeAdapter(list[Run]).validate_json(reply.content)

    def delete(self, experiment: str, *, run: str | None, imported: str | None = None) -> Deleted:
        path = f"/v1/experiments/{quote(experiment, safe='')}"
        chosen = {"run": run, "import": imported}
        reply = self._call(
            "DELETE", path, params={k: v for k, v in chosen.items() if v is not None}
        )
        return TypeAdapter(Deleted).validate_json(reply.content)

    def vantages(self, *, quiet_after_s: int) -> list[Vantage]:
        reply = self._call("GET", "/v1/vantages", params={"quiet_after_s": quiet_after_s})
        return TypeAdapter(list[Vantage]).validate_json(reply.content)

    def dead_letters(self, *, limit: int) -> tuple[int, list[DeadLetter]]:
        reply = self._call("GET", "/v1/dead-letters", params={"limit": limit})
        listed = DeadLetters.model_validate_json(reply.content)
        return listed.total, [each.letter() for each in listed.dead_letters]

    def replay_dead_letters(self) -> Receipt:
        reply = self._call("POST", "/v1/dead-letters/replay")
        return TypeAdapter(Receipt).validate_json(reply.content)

    def _call(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        with self._reply(method, path, **arguments) as reply:
            reply.read()
            return reply

    @contextmanager
    def _reply(self, method: str, path: str, **arguments: Any) -> Iterator[httpx.Response]:
        headers = _authorisation(method)
        if method == "DELETE" and self._admin_token:
            headers = {b"Authorization": b"Bearer " + self._admin_token.encode()}
        try:
            with self._client.stream(method, path, headers=headers, **arguments) as reply:
                if not reply.is_success:
                    reply.read()
                    raise self._error(reply)
                yield reply
        except httpx.HTTPError as error:
            raise StoreError(f"cannot reach the pqmeter server at {self._url}: {error}") from error

    def _error(self, reply: httpx.Response) -> Exception:
        if "problem+json" not in reply.headers.get("content-type", ""):
            return StoreError(f"{self._url} answered {reply.status_code}; is it a pqmeter server?")
        kind = ReportError if reply.status_code in (404, 422) else StoreError
        return kind(reply.json()["detail"])
