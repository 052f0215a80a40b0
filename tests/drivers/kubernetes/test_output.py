"""Reading on from a cursor, against a kubelet that restarts containers and rotates logs."""

from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from stoker.cloud.errors import Refused
from stoker.drivers.kubernetes import output
from stoker.drivers.kubernetes.output import printed_since


class Kubelet:
    """It keeps the current container's log and the one before, and takes whole seconds."""

    def __init__(self):
        self.current, self.previous = [], None
        self.now = datetime(2026, 1, 1, tzinfo=UTC)
        self.cursor, self.copied, self.gaps = "", b"", 0

    def print(self, text, after=0.001):
        self.now += timedelta(seconds=after)
        if self.current and not self.current[-1][1].endswith(b"\n"):
            self.current[-1] = self.current[-1][0], self.current[-1][1] + text
        else:
            self.current.append((self.now, text))

    def restart(self):
        self.current, self.previous = [], self.current
        self.now += timedelta(seconds=1)

    def log(self, since, previous):
        lines = self.previous if previous else self.current
        if lines is None:
            raise Refused("previous terminated container not found")
        for at, text in lines:
            if since is None or at >= since.replace(microsecond=0):
                yield f"{at:%Y-%m-%dT%H:%M:%S.%f}000Z ".encode() + text

    def look(self):
        part = printed_since(self.log, self.cursor)
        self.cursor, self.copied = part.cursor, self.copied + part.data
        self.gaps += part.gap
        return part.data


PRINTS = st.tuples(
    st.sampled_from([b"same\n", b"\n", b"50%\r", b"half a li", b"\xff\xc3\n"]),
    st.sampled_from([0, 0, 0.3, 5]),
)


@given(st.lists(PRINTS | st.sampled_from(["look", "restart"]), max_size=40))
def test_every_byte_is_copied_once_whenever_the_looks_come(events):
    kubelet, printed = Kubelet(), b""
    for event in events:
        if event == "look":
            kubelet.look()
        elif event == "restart":
            kubelet.print(b"crashed\n")
            printed += b"crashed\n"
            kubelet.restart()
            kubelet.print(b"started\n")
            printed += b"started\n"
            kubelet.look()
        else:
            kubelet.print(*event)
            printed += event[0]
    kubelet.look()
    assert (kubelet.copied, kubelet.gaps) == (printed, 0)


def test_a_line_stamped_before_the_last_one_is_neither_lost_nor_repeated():
    kubelet = Kubelet()
    kubelet.print(b"stdout\n", after=2)
    kubelet.look()
    kubelet.print(b"stderr\n", after=-0.001)
    assert (kubelet.look(), kubelet.look()) == (b"stderr\n", b"")


def test_a_container_in_back_off_is_both_current_and_previous():
    kubelet = Kubelet()
    kubelet.print(b"crashed\n")
    kubelet.previous = kubelet.current
    assert (kubelet.look(), kubelet.look()) == (b"crashed\n", b"")


def test_a_rotated_log_is_said_to_have_a_gap():
    kubelet = Kubelet()
    kubelet.print(b"seen\n")
    kubelet.look()
    kubelet.print(b"rotated away\n")
    kubelet.current = []
    kubelet.print(b"later\n")
    assert (kubelet.look(), kubelet.look(), kubelet.gaps) == (b"later\n", b"", 1)


def test_of_too_much_the_end_is_kept_and_the_gap_is_told(monkeypatch):
    monkeypatch.setattr(output, "LONGEST_PART", 10)
    kubelet = Kubelet()
    for number in range(5):
        kubelet.print(b"no %d\n" % number)
    assert (kubelet.look(), kubelet.gaps) == (b"no 3\nno 4\n", 1)


def test_the_kubelets_own_complaint_is_not_output():
    def log(since, previous):
        yield b"unable to retrieve container logs for containerd://0123"

    assert printed_since(log, "").data == b""
