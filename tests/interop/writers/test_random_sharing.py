"""Random operations on one store from two processes, with zarr-python among them.

NumPy arrays model what the store holds. A process may have an older view, so a read is right if it
gives values that its dataset has had, and any call may fail. What must never happen is that a call
succeeds with other values, or that a failure or a stale write changes what others stored.
"""

import contextlib
import os
import random

import numpy as np
import pytest
import zarr
from peer import Peer, PeerError
from stores import is_one_file, read_group, writable

pytestmark = [
    pytest.mark.usefixtures("no_file_locking"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

NAMES = ["a", "b", "g/c"]
FILL = -1
# How often each is done in a round. Their order is random.
ACTIONS = {"create": 12, "read": 12, "write": 8, "append": 10, "shrink": 3, "delete": 3, "move": 3}
ACTIONS |= {"label": 3, "delete_group": 1, "refresh": 3, "reopen": 2, "truncate": 1}
ACTIONS |= {"zarr_append": 2, "zarr_shrink": 2, "zarr_replace": 2, "kill": 1}


class Array:
    """One life of a dataset. `history` has every value that each element has had."""

    def __init__(self, values):
        self.values = np.array(values)
        self.history = {}
        self.label = None
        self.remember()

    def remember(self):
        for index, value in enumerate(self.values.tolist()):
            self.history.setdefault(index, set()).add(value)

    def resize(self, length):
        kept = self.values[:length]
        self.values = np.concatenate([kept, np.full(length - len(kept), FILL, kept.dtype)])


class Trial:
    def __init__(self, store, peers, seed):
        self.store, self.peers, self.random = store, peers, random.Random(seed)
        self.arrays = {}
        self.views = [{} for _ in peers]  # for each name, the Array that the process opened
        self.last_value = 0
        self.successes = self.failures = 0
        peers[0]('h5py.File(name, "w").close()', name=store)
        for who in range(len(peers)):
            self.reopen(who)

    def fresh_values(self, count):
        self.last_value += count
        return np.arange(self.last_value - count, self.last_value) + 1

    def reopen(self, who, _name=None):
        self.close(who)
        self.peers[who]('f = h5py.File(name, "r+"); opened = {}', name=self.store)
        self.views[who] = {}

    def close(self, who):
        with contextlib.suppress(PeerError):
            self.peers[who]('if "f" in dir(): f.close()')

    def attempt(self, who, code, **values):
        """Runs and flushes. After a failure, the process closes the file and opens it again."""
        try:
            result = self.peers[who](code + "\nf.flush()", **values)
        except PeerError as error:
            self.failures += 1
            self.note(f"failed: {error}")
            self.reopen(who)
            return False, None
        self.successes += 1
        return True, result

    def note(self, text):
        print(text)  # which pytest shows after a failure

    def view(self, who, name):
        """The Array that the process has open under the name, opening it if need be."""
        if name not in self.views[who]:
            if name not in self.arrays or not self.attempt(who, "opened[n] = f[n]", n=name)[0]:
                return None
            self.views[who][name] = self.arrays[name]
        return self.views[who][name]

    def create(self, who, name):
        dtype = self.random.choice(["i8", "f4"])
        values = self.fresh_values(self.random.randint(1, 30)).astype(dtype)
        code = (
            "opened[n] = f.create_dataset(n, data=v, chunks=(c,), maxshape=(None,), fillvalue=-1)"
        )
        if self.attempt(who, code, n=name, v=values, c=self.random.randint(2, 9))[0]:
            assert name not in self.arrays
            self.arrays[name] = self.views[who][name] = Array(values)

    def read(self, who, name):
        array = self.view(who, name)
        succeeded, values = self.attempt(who, "result = opened[n][:]", n=name) if array else (0, 0)
        if succeeded:
            assert values.dtype == array.values.dtype
            assert all(value in array.history[at] for at, value in enumerate(values.tolist()))

    def refresh(self, who, name):
        code = "opened[n].refresh(); result = opened[n][:]"
        succeeded, values = self.attempt(who, code, n=name) if self.view(who, name) else (0, 0)
        if succeeded:
            assert values.tolist() == self.arrays[name].values.tolist()
            self.reopen(who)  # h5py keeps the type that it first saw

    def change(self, who, name, code, **values):
        """Gives the Array and the process's length for it, if the change succeeded."""
        array = self.view(who, name)
        code = "x = opened[n]; result = k = len(x)\n" + code
        succeeded, length = self.attempt(who, code, n=name, **values) if array else (0, 0)
        if not succeeded:
            return None, 0
        assert self.arrays.get(name) is array
        return array, length

    def write(self, who, name):
        values, start = self.fresh_values(self.random.randint(1, 12)), self.random.random()
        code = "at = int(s * k); x[at : at + len(v)] = v[: k - at]"
        array, length = self.change(who, name, code, v=values, s=start)
        if array:
            at = int(start * length)
            values = values[: length - at]
            array.values[at : at + len(values)] = values

    def append(self, who, name):
        values, gap = self.fresh_values(self.random.randint(1, 6)), self.random.choice([0, 0, 5])
        code = "x.resize((k + g + len(v),)); x[k + g :] = v"
        array, length = self.change(who, name, code, v=values, g=gap)
        if not array and name in self.arrays:
            # The resize may stand. A write that fails may be done in part, but never over
            # another's values.
            stored = read_group(self.store, use_consolidated=False)[name][:]
            self.arrays[name].resize(max(len(stored), len(self.arrays[name].values)))
            known = self.arrays[name].values
            np.copyto(known, stored, where=(known == FILL) & np.isin(stored, values))
        if array:
            start, end = length + gap, length + gap + len(values)
            array.resize(max(end, len(array.values)))
            assert (array.values[start:end] == FILL).all()
            array.history.update(
                {at: {FILL, *array.history.get(at, ())} for at in range(start, end)}
            )
            array.values[start:end] = values

    def shrink(self, who, name):
        code = 'if k < 3: raise ValueError("too short")\nx.resize((k // 2 + 1,))'
        array, length = self.change(who, name, code)
        if array:
            array.resize(length // 2 + 1)

    def delete(self, who, name):
        if self.view(who, name) and self.attempt(who, "del opened[n]; del f[n]", n=name)[0]:
            array = self.views[who].pop(name)
            assert self.arrays.get(name, array) is array
            self.arrays.pop(name, None)

    def move(self, who, name):
        to = self.random.choice(NAMES)
        code = "f.move(n, to); opened[to] = opened.pop(n)"
        if to != name and self.view(who, name) and self.attempt(who, code, n=name, to=to)[0]:
            assert to not in self.arrays and self.arrays.get(name) is self.views[who][name]
            self.arrays[to] = self.views[who][to] = self.views[who].pop(name)
            del self.arrays[name]

    def label(self, who, name):
        (label,) = self.fresh_values(1).tolist()
        array, _ = self.change(who, name, 'x.attrs["label"] = v', v=label)
        if array:
            array.label = label

    def delete_group(self, who, _name):
        if self.attempt(who, 'opened.pop("g/c", None); del f["g"]')[0]:
            self.views[who].pop("g/c", None)
            self.arrays.pop("g/c", None)

    def truncate(self, who, _name):
        self.close(who)
        self.peers[who]('h5py.File(name, "w").close()', name=self.store)
        self.arrays = {}
        self.reopen(who)

    def kill(self, who, name):
        """Leaves rows beyond the shape, as a program does that is killed before it flushes."""
        if name in self.arrays:
            code = """
import os
if (child := os.fork()) == 0:
    try:
        x = h5py.File(name, "r+")[n]
        x.resize((len(x) + 20,)); x[-20:] = 666
    finally:
        os._exit(0)
os.waitpid(child, 0)"""
            self.peers[who](code, n=name)

    def zarr_append(self, _who, name):
        if name in self.arrays:
            values = self.fresh_values(3).astype(self.arrays[name].values.dtype)
            zarr.open_array(writable(self.store), path=name, mode="r+").append(values)
            self.arrays[name].values = np.concatenate([self.arrays[name].values, values])

    def zarr_shrink(self, _who, name):
        if name in self.arrays:
            length = len(self.arrays[name].values) // 2 + 1
            zarr.open_array(writable(self.store), path=name, mode="r+").resize((length,))
            self.arrays[name].resize(length)

    def zarr_replace(self, _who, name):
        """With a layout of its own, since nothing else tells two of zarr-python's arrays apart."""
        values = self.fresh_values(self.random.randint(1, 30)).astype("i4")
        zarr.create_array(
            self.store,
            name=name,
            data=values,
            chunks=(self.last_value,),
            fill_value=FILL,
            overwrite=True,
        )
        self.arrays[name] = Array(values)

    def actions(self, rounds):
        left_out = {"kill"} if "://" in self.store else set()  # a dead claim lasts for seconds
        if is_one_file(self.store):  # from which zarr-python cannot delete
            left_out = {"zarr_shrink", "zarr_replace"}
        deck = [name for name in ACTIONS if name not in left_out for _ in range(ACTIONS[name])]
        return self.random.sample(deck * rounds, len(deck) * rounds)

    def step(self, action):
        who, name = self.random.randrange(len(self.peers)), self.random.choice(NAMES)
        self.note(f"{who}: {action} {name}")
        before = dict(self.views[who])
        getattr(self, action)(who, name)
        for array in [*self.arrays.values(), *before.values()]:
            array.remember()

    def check_store(self):
        root = read_group(self.store, use_consolidated=False)
        found = {name: array for name in NAMES if (array := root.get(name)) is not None}
        assert {name: (x[:].tolist(), x.attrs.get("label")) for name, x in found.items()} == {
            name: (array.values.tolist(), array.label) for name, array in self.arrays.items()
        }


@pytest.fixture(scope="module")
def peers():
    variables = {"HDF5_USE_FILE_LOCKING": "FALSE"}
    with (
        Peer("zarr chunks=exact", **variables) as cached,
        Peer("zarr chunks=exact cache=0", **variables) as uncached,
    ):
        yield cached, uncached


@pytest.mark.parametrize("seed", range(int(os.environ.get("VOL_ZARR_TEST_SEEDS", "2"))))
def test_every_result_is_right_or_an_error(store, peers, seed):
    trial = Trial(store, peers, seed)
    for number, action in enumerate(trial.actions(1 if "://" in store else 3)):
        failures = trial.failures
        trial.step(action)
        # Reading the whole store takes longer than many steps.
        if trial.failures > failures or number % 10 == 0:
            trial.check_store()
    for who in range(len(peers)):
        trial.close(who)
    trial.check_store()
    assert trial.successes > trial.failures > 0
