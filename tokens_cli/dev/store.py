"""DynamoDB without AWS: moto checks and applies each write, one at a time, and SQLite keeps the items.

moto copies its whole table for a transaction and sorts all of it for a query. So it is shown only the items
that a call names, and a query is a range read. Neither a call nor a start slows down as the ledger grows.
"""

import json
import sqlite3
import threading
from pathlib import Path

from moto.core.exceptions import JsonRESTError
from moto.dynamodb.exceptions import (
    MockValidationException,
    ResourceInUseException,
    ResourceNotFoundException,
)
from moto.dynamodb.models import DynamoDBBackend
from moto.dynamodb.models.dynamo_type import DynamoType
from moto.dynamodb.models.dynamo_type import Item as MotoItem
from moto.dynamodb.models.table import Table as MotoTable
from moto.dynamodb.models.utilities import dynamo_to_dict
from moto.dynamodb.parsing.key_condition_expression import parse_expression
from moto.dynamodb.responses import DynamoHandler

from shared.store.connection import failure_from
from shared.store.table import Item, StoreUnavailable, Table
from tokens_cli.dev.items import Items, key_of
from tokens_cli.dev.template import TABLE_NAME, table_definition

PAGE_BYTES = 1_000_000

_WRITES = {
    "DeleteItem": "delete_item",
    "PutItem": "put_item",
    "TransactWriteItems": "transact_write_items",
    "UpdateItem": "update_item",
}
_NOT_IN_QUERIES = {"FilterExpression", "IndexName", "ProjectionExpression", "Select"}


class _Moto(DynamoHandler):
    """moto's handler on a backend of its own, called without HTTP."""

    def __init__(self) -> None:
        super().__init__()
        self._backend = DynamoDBBackend("us-east-1", "000000000000")
        self.body = table_definition()
        self.create_table()

    @property
    def dynamodb_backend(self) -> DynamoDBBackend:
        return self._backend

    def call(self, operation: str, request: Item) -> Item:
        self.body = request
        try:
            reply: Item = getattr(self, _WRITES[operation])().result
        finally:
            # For its dashboard, moto would keep every object that it ever made.
            for model in (MotoItem, MotoTable):
                model.instances_tracked.clear()  # type: ignore[union-attr]
        return reply


class EmbeddedStore:
    """The template's table, in the file at `path` or else in memory."""

    def __init__(self, path: Path | None = None) -> None:
        self._lock = threading.Lock()
        self._items = Items(path)
        self._moto = _Moto()

    def table(self) -> Table:
        return Table(TABLE_NAME, self.send)

    def send(self, operation: str, request: Item) -> Item:
        """Fails as a real table's `send` does."""
        try:
            return self.answer(operation, request)
        except JsonRESTError as error:
            raise failure_from(json.loads(str(error.description))) from None
        except sqlite3.Error as error:  # such as a full disk
            raise StoreUnavailable(f"The data folder failed: {error}") from error

    def answer(self, operation: str, request: Item) -> Item:
        """Fails with moto's errors, each of which describes DynamoDB's reply."""
        if request.get("TableName", TABLE_NAME) != TABLE_NAME:
            raise ResourceNotFoundException
        with self._lock:
            if operation == "GetItem":
                item = self._items.get(key_of(request["Key"]))
                return {"Item": item} if item else {}
            if operation == "Query" and not request.keys() & _NOT_IN_QUERIES:
                return self._query(request)
            if operation in _WRITES:
                return self._write(operation, request)
        if operation == "DescribeTable":
            return {"Table": {"TableName": TABLE_NAME, "TableStatus": "ACTIVE"}}
        if operation == "CreateTable":
            raise ResourceInUseException(f"Table already exists: {TABLE_NAME}")
        raise MockValidationException(f"The local table does not serve this kind of {operation}.")

    def close(self) -> None:
        with self._lock:
            self._items.close()

    def _write(self, operation: str, request: Item) -> Item:
        writes = [body for write in request.get("TransactItems", ()) for body in write.values()] or [request]
        named = [write.get("Key") or write["Item"] for write in writes]
        backend = self._moto.dynamodb_backend
        shown = backend.get_table(TABLE_NAME).items
        shown.clear()
        for key in named:
            if item := self._items.get(key_of(key)):
                # Not by a put, which would refuse an item that an update has left with too large a number.
                pk, sk = DynamoType(item["pk"]), DynamoType(item["sk"])
                shown[pk][sk] = MotoItem(pk, sk, item)
        reply = self._moto.call(operation, request)
        after = {key_of(key): backend.get_item(TABLE_NAME, key) for key in named}
        self._items.write({key: dynamo_to_dict(item.attrs) if item else None for key, item in after.items()})
        return reply

    def _query(self, request: Item) -> Item:
        ((_, pk),), on_sort_key, _ = parse_expression(
            request["KeyConditionExpression"],
            request["ExpressionAttributeValues"],
            request.get("ExpressionAttributeNames", {}),
            table_definition()["KeySchema"],
        )
        conditions = [(test.upper(), [value["S"] for value in values]) for _, test, values in on_sort_key]
        backward = not request.get("ScanIndexForward", True)
        if start := request.get("ExclusiveStartKey"):
            # First, so that SQLite seeks to it and does not walk the earlier pages again.
            conditions.insert(0, ("<" if backward else ">", [start["sk"]["S"]]))
        page, page_bytes = [], 0
        for item, size in self._items.matching(pk["S"], conditions, backward=backward):
            page.append(item)
            page_bytes += size
            if len(page) == request.get("Limit") or page_bytes >= PAGE_BYTES:
                last = {"pk": item["pk"], "sk": item["sk"]}
                return {"Items": page, "Count": len(page), "LastEvaluatedKey": last}
        return {"Items": page, "Count": len(page)}
