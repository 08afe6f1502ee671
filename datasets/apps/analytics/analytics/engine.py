import json
from typing import NamedTuple

from .storage import Db, Problem, Record, fetch, insert
from .warehouse import SERVICE_LOGIN, Query, Warehouse

PREVIEW_ROWS = 5


class Job(NamedTuple):
    query: Query
    login: str = SERVICE_LOGIN


class Engine:
    def __init__(self, db: Db, warehouse: Warehouse) -> None:
        self.db = db
        self.warehouse = warehouse
        self.results: dict[object, list[Record]] = {}

    def load(self, login: str, source: str, row: Record) -> Record:
        self.results.clear()
        return self.warehouse.load(login, source, row)

    def answer(self, login: str, query: Query) -> list[Record]:
        key = (login, query)
        if key not in self.results:
            self.results[key] = self.warehouse.select(login, query)
        return self.results[key]

    def preview(self, login: str, source: str) -> list[Record]:
        columns = self.warehouse.grants(login).get(source)
        if columns is None:
            raise Problem(404, f"no table called {source}")
        return self.warehouse.select(login, Query(source, columns))[:PREVIEW_ROWS]

    def execute(self, job: Job) -> list[Record]:
        return self.warehouse.select(job.login, job.query)

    def sizes(self) -> dict[str, int]:
        tables = self.warehouse.grants(SERVICE_LOGIN).items()
        return {name: len(self.execute(Job(Query(name, columns)))) for name, columns in tables}

    def deliver(self, report: Record) -> Record:
        saved = fetch(self.db, "queries", id=report["query_id"])
        query = Query(saved["source"], tuple(json.loads(saved["columns"])))
        job = Job(query, report["author"])
        output = json.dumps(self.execute(job))
        return insert(self.db, "runs", author=job.login, report_id=report["id"], output=output)
