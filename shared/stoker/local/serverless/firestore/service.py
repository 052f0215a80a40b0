"""The three Firestore calls that reading, writing and querying documents come down to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from google.cloud.firestore_v1 import types
from google.protobuf.timestamp_pb2 import Timestamp

from stoker.local.audit import Audit
from stoker.local.serverless import rpc
from stoker.local.serverless.firestore import fields, limits, writes
from stoker.local.serverless.firestore.indexes import require_index
from stoker.local.serverless.firestore.query import Query
from stoker.local.serverless.firestore.writes import Stored
from stoker.local.serverless.rpc import Proto
from stoker.local.timeline import Timeline
from stoker.model.chain import Index

_GetResponse = types.BatchGetDocumentsResponse.pb()
_CommitResponse = types.CommitResponse.pb()
_QueryResponse = types.RunQueryResponse.pb()


class Firestore:
    def __init__(
        self,
        timeline: Timeline,
        audit: Audit,
        indexes: Sequence[Index],
        unindexed: Mapping[str, Sequence[str]],
    ) -> None:
        self.reads = 0
        """As billed: a missing document, a skipped one and an empty result each count as one."""
        self.writes = 0
        """Documents written or deleted."""
        self._timeline = timeline
        self._audit = audit
        self._indexes = indexes
        self._unindexed = unindexed
        self._collections: defaultdict[str, dict[str, Stored]] = defaultdict(dict)
        self._latest = datetime.fromtimestamp(0, UTC)

    def rpcs(self) -> dict[str, dict[str, rpc.Method]]:
        return {
            "google.firestore.v1.Firestore": {
                "BatchGetDocuments": rpc.streamed(types.BatchGetDocumentsRequest, self._get),
                "Commit": rpc.unary(types.CommitRequest, self._commit),
                "RunQuery": rpc.streamed(types.RunQueryRequest, self._query),
            }
        }

    def copy(self, path: str, new_id: str, texts: Mapping[str, str]) -> None:
        """Fills a collection quickly: stores a copy of `path`, with other text in some fields."""
        with self._timeline.lock:
            collection, _, id = path.rpartition("/")
            [home] = [name for name in self._collections if name.endswith(f"/{collection}")]
            original = self._collections[home][f"{home}/{id}"]
            document = type(original.document)()
            document.CopyFrom(original.document)
            document.name = f"{home}/{new_id}"
            for field, text in texts.items():
                document.fields[field].string_value = text
            self._collections[home][document.name] = Stored(document, original.sizes)

    def _get(self, request: Proto, client: str) -> list[Proto]:
        with self._timeline.lock:
            self._audit.record(client, "datastore.entities.get")
            _require_plain_read(request)
            time = self._time()
            answers = []
            for name in dict.fromkeys(request.documents):
                limits.check_document_name(name, request.database)
                if not (stored := self._collection_of(name).get(name)):
                    answers.append(_GetResponse(missing=name, read_time=time))
                    continue
                document = stored.document
                if request.HasField("mask"):
                    document = fields.project(document, map(fields.parse, request.mask.field_paths))
                answers.append(_found(_GetResponse(read_time=time), "found", document))
            self.reads += len(answers)
            return answers

    def _commit(self, request: Proto, client: str) -> Proto:
        with self._timeline.lock:
            for permission in {each for w in request.writes for each in writes.permissions(w)}:
                self._audit.record(client, permission)
            if request.transaction:
                raise rpc.unsupported("transactions")
            if request.ByteSize() > limits.MAX_REQUEST_BYTES:
                raise rpc.invalid(
                    f"Request payload size exceeds the limit: {limits.MAX_REQUEST_BYTES} bytes"
                )
            time = self._time(step=timedelta(microseconds=1))
            response = _CommitResponse(commit_time=time)
            staged: dict[str, Stored | None] = {}
            for write in request.writes:
                name = writes.target(write)
                limits.check_document_name(name, request.database)
                old = staged.get(name, self._collection_of(name).get(name))
                staged[name] = new = writes.apply(write, old, time)
                response.write_results.add(update_time=new.document.update_time if new else None)
            for name, new in staged.items():
                if new:
                    self._collection_of(name)[name] = new
                else:
                    self._collection_of(name).pop(name, None)
            self.writes += len(request.writes)
            return response

    def _query(self, request: Proto, client: str) -> list[Proto]:
        with self._timeline.lock:
            self._audit.record(client, "datastore.entities.get")
            self._audit.record(client, "datastore.entities.list")
            _require_plain_read(request)
            if request.HasField("explain_options"):
                raise rpc.unsupported("query plans")
            query = Query(request.structured_query)
            require_index(query, self._indexes, self._unindexed)
            collection = self._collections[f"{request.parent}/{query.collection}"]
            found, skipped = query.run(stored.document for stored in collection.values())
            self.reads += max(len(found) + skipped, 1)
            time = self._time()
        answers = [_found(_QueryResponse(read_time=time), "document", each) for each in found]
        answers = answers or [_QueryResponse(read_time=time)]
        answers[0].skipped_results = skipped
        return answers

    def _collection_of(self, document_name: str) -> dict[str, Stored]:
        return self._collections[document_name.rpartition("/")[0]]

    def _time(self, step: timedelta = timedelta(0)) -> Proto:
        """An update time is a document's version, so it rises even if the clock stands still."""
        self._latest = max(self._timeline.now(), self._latest + step)
        time = Timestamp()
        time.FromDatetime(self._latest)
        return time


def _found(response: Proto, field: str, document: Proto) -> Proto:
    # Passing the document to the constructor would serialise it and parse it again.
    getattr(response, field).CopyFrom(document)
    return response


def _require_plain_read(request: Proto) -> None:
    if request.WhichOneof("consistency_selector"):
        raise rpc.unsupported("transactions and reads at a past time")
