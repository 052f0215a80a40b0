"""A stand-in for Cloud Tasks, for the one kind of task that Stoker makes: a delayed publish."""

import re
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from google.api_core.exceptions import GoogleAPIError
from google.cloud.tasks_v2 import types
from google.protobuf import json_format
from google.pubsub_v1.types import PublishRequest

from stoker.local.audit import Audit
from stoker.local.serverless import rpc
from stoker.local.serverless.pubsub.limits import check_messages
from stoker.local.serverless.rpc import Code, Proto, Refusal, invalid
from stoker.local.timeline import Kind, Timeline

Publish = Callable[[str, Sequence[Proto]], object]
"""Takes a topic's full name and raw PubsubMessages."""

MAX_TASK_BYTES = 2**20
MAX_DELAY = timedelta(days=30)
NAME_KEPT = timedelta(hours=24)
# A queue's default retry settings.
MAX_ATTEMPTS = 100
MIN_BACKOFF_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 3600

_QUEUE = re.compile(r"projects/[^/]+/locations/[^/]+/queues/[A-Za-z0-9-]{1,100}")
_TASK_ID = re.compile(r"[A-Za-z0-9_-]{1,500}")
_PUBLISH_URL = re.compile(
    r"https://pubsub\.googleapis\.com/v1/(projects/[^/?#]+/topics/[^/?#]+):publish"
)


@dataclass
class _Timer:
    publish: Proto
    attempts: int = 0
    name_free_at: datetime | None = None


class Tasks:
    def __init__(self, timeline: Timeline, audit: Audit, publish: Publish) -> None:
        self.publish = publish
        """Called without the lock in place of the task's POST, which is never sent."""
        self.published: Counter[str] = Counter()
        """Tasks that have run, by the short name of the topic that their account published on."""
        self.soonest = timedelta(0)
        """No task runs sooner after its creation."""
        self._timeline = timeline
        self._audit = audit
        self._queues: set[str] = set()
        self._timers: dict[str, _Timer] = {}

    def create_queue(self, name: str) -> None:
        """`name` is projects/P/locations/L/queues/Q."""
        _check_queue_name(name)
        with self._timeline.lock:
            if name in self._queues:
                raise Refusal(Code.ALREADY_EXISTS, f"Queue already exists: {name}")
            self._queues.add(name)

    def rpcs(self) -> dict[str, dict[str, rpc.Method]]:
        create = rpc.unary(types.CreateTaskRequest, self._create_task)
        return {"google.cloud.tasks.v2.CloudTasks": {"CreateTask": create}}

    def _create_task(self, request: Proto, client: str) -> Proto:
        queue, task = request.parent, request.task
        with self._timeline.lock:
            self._audit.record(client, "cloudtasks.tasks.create", rpc.short_name(queue))
            if task.http_request.WhichOneof("authorization_header"):
                self._audit.record(client, "iam.serviceAccounts.actAs")
            _check_queue_name(queue)
            if queue not in self._queues:
                raise Refusal(Code.NOT_FOUND, f"Queue does not exist: {queue}")
            task.name = task.name or f"{queue}/tasks/{uuid.uuid4().hex}"
            _check_task(task, queue)
            timer = _Timer(_publish_request(task.http_request))

            now = self._timeline.now()
            due = max(task.schedule_time.ToDatetime(UTC), now)
            if due > now + MAX_DELAY:
                raise invalid(f"The schedule time {due} is more than {MAX_DELAY.days} days ahead")
            earlier = self._timers.get(task.name)
            if earlier and (earlier.name_free_at is None or now < earlier.name_free_at):
                raise Refusal(Code.ALREADY_EXISTS, f"Requested entity already exists: {task.name}")
            self._timers[task.name] = timer
            self._timeline.at(max(due, now + self.soonest), lambda: self._fire(timer), Kind.TIMER)
        task.schedule_time.FromDatetime(due)
        task.create_time.FromDatetime(now.replace(microsecond=0))
        return task

    def _fire(self, timer: _Timer) -> None:
        timer.attempts += 1
        try:
            self.publish(timer.publish.topic, list(timer.publish.messages))
        except (Refusal, GoogleAPIError):
            if timer.attempts < MAX_ATTEMPTS:
                backoff = min(MIN_BACKOFF_SECONDS * 2 ** (timer.attempts - 1), MAX_BACKOFF_SECONDS)
                self._timeline.after(backoff, lambda: self._fire(timer), Kind.TIMER)
                return
        else:
            with self._timeline.lock:
                self.published[rpc.short_name(timer.publish.topic)] += 1
        with self._timeline.lock:
            timer.name_free_at = self._timeline.now() + NAME_KEPT


def _check_queue_name(name: str) -> None:
    if not _QUEUE.fullmatch(name):
        raise invalid(f"Queue name {name!r} is not projects/P/locations/L/queues/ID")


def _check_task(task: Proto, queue: str) -> None:
    parent, _, task_id = task.name.partition("/tasks/")
    if parent != queue:
        raise invalid(f"Task name {task.name!r} must begin with {queue}/tasks/")
    if not _TASK_ID.fullmatch(task_id):
        raise invalid(f"Task id {task_id!r} must be 1 to 500 letters, digits, '-' or '_'")
    if task.ByteSize() > MAX_TASK_BYTES:
        raise invalid(f"Task size too large: the limit is {MAX_TASK_BYTES} bytes")
    if task.HasField("dispatch_deadline") and not 15 <= task.dispatch_deadline.seconds <= 1800:
        raise invalid("Task.dispatchDeadline must be between 15 seconds and 30 minutes")


def _publish_request(http: Proto) -> Proto:
    """Cloud Tasks would accept a call that Pub/Sub refuses, and then lose it without a word."""
    if not (url := _PUBLISH_URL.fullmatch(http.url)):
        raise invalid(f"A local task can only call Pub/Sub's publish URL, not {http.url!r}")
    if http.http_method not in (types.HttpMethod.HTTP_METHOD_UNSPECIFIED, types.HttpMethod.POST):
        raise invalid("A task that publishes must use POST")
    if not http.oauth_token.service_account_email:
        raise invalid("A task that calls googleapis.com needs oauth_token.service_account_email")
    try:
        request = json_format.Parse(http.body, PublishRequest.pb()())
    except (json_format.ParseError, UnicodeDecodeError) as error:
        raise invalid(f"The task's body is not a PublishRequest in JSON: {error}") from None
    check_messages(request.messages)
    request.topic = url[1]
    return request
