"""Everyday h5py programs: loggers, detectors, checkpoints, data loaders and instrument trees."""

import zlib
from importlib import import_module
from pathlib import Path

import numpy as np
from program import PAGE, RENAME, program

READING = np.dtype([("time", "f8"), ("sensor", "i4"), ("value", "f4"), ("ok", "u1")])


def open_file(path, mode="r"):
    return import_module("h5py").File(path, mode)


def noise(*shape, dtype="f4"):
    return np.random.default_rng(0).random(shape, dtype)


def frames(count, side):
    return np.random.default_rng(0).poisson(2, (8, side, side)).astype("u2")[np.arange(count) % 8]


def assert_holds(path, name, values):
    with open_file(path) as file:
        assert np.array_equal(file[name][()], values)


def root_replacements(path):
    """A writer withdraws the consolidated metadata, and its close puts that back."""
    root = Path(path, "zarr.json")
    return [PAGE, root.stat().st_size if root.exists() else 0]


@program()
def log_and_flush(folder, sizes):
    readings = np.array([(at, at % 7, at / 2, 1) for at in range(sizes.times(1000))], READING)
    yield
    with open_file(folder("log"), "w") as file:
        log = file.create_dataset("log", (0,), READING, maxshape=(None,), chunks=True)
        for at, reading in enumerate(readings):
            log.resize((at + 1,))
            log[at] = reading
            file.flush()
    yield 2 * len(readings) * [PAGE]
    assert_holds(folder("log"), "log", readings)


@program()
def log_channels(folder, sizes):
    samples = noise(sizes.times(100), 100)
    yield
    with open_file(folder("log"), "w") as file:
        layout = {"shape": (0,), "dtype": "f4", "maxshape": (None,), "chunks": (4096,)}
        channels = [file.create_dataset(f"channels/{number}", **layout) for number in range(16)]
        for at, block in enumerate(samples):
            for channel in channels:
                channel.resize((100 * at + 100,))
                channel[100 * at :] = block
            if at % 10 == 9:
                file.attrs["blocks"] = at
                file.flush()
    yield 33 * len(samples) // 10 * [PAGE]
    assert_holds(folder("log"), "channels/15", samples.ravel())


@program()
def log_by_reopening(folder, sizes):
    rows = noise(sizes.times(300), 50)
    with open_file(folder("log"), "w") as file:
        file.create_dataset("rows", (0, 50), "f4", maxshape=(None, 50), chunks=(64, 50))
    yield
    for row in rows:
        with open_file(folder("log"), "a") as file:
            log = file["rows"]
            log.resize(len(log) + 1, axis=0)
            log[-1] = row
    # A chunk, its array's document, and the root's, to withdraw and restore consolidated metadata.
    yield 4 * len(rows) * [PAGE]
    assert_holds(folder("log"), "rows", rows)


@program()
def log_messages(folder, sizes):
    lines = [f"step {at}: converged".encode() for at in range(sizes.times(2000))]
    yield
    with open_file(folder("log"), "w") as file:
        log = file.create_dataset("lines", (0,), "T", maxshape=(None,))
        for at, line in enumerate(lines):
            log.resize((at + 1,))
            log[at] = line.decode()
    yield
    assert_holds(folder("log"), "lines", lines)


def write_frames(path, images, write, **filters):
    with open_file(path, "w") as file:
        shape = images.shape[1:]
        layout = {"maxshape": (None, *shape), "chunks": (1, *shape), **filters}
        stack = file.create_dataset("entry/data", (0, *shape), "u2", **layout)
        for at in range(len(images)):
            stack.resize(at + 1, axis=0)
            write(stack, at)


@program()
def detector_frames(folder, sizes):
    images = frames(sizes.times(1000), 200)
    yield
    write_frames(folder("scan"), images, lambda stack, at: stack.__setitem__(at, images[at]))
    yield
    assert_holds(folder("scan"), "entry/data", images)


@program()
def detector_gzip(folder, sizes):
    images = frames(sizes.times(100), 256)
    yield
    filters = {"compression": 1, "shuffle": True}
    write_frames(folder("scan"), images, lambda s, at: s.__setitem__(at, images[at]), **filters)
    yield
    assert_holds(folder("scan"), "entry/data", images)


@program(target=1)
def detector_virtual(folder, sizes):
    """One read of a virtual dataset over 100 files."""
    h5py, count = import_module("h5py"), sizes.times(10)
    images = frames(100 * count, 200)
    layout = h5py.VirtualLayout(images.shape, images.dtype)
    for number, part in enumerate(np.split(images, 100)):
        with open_file(folder(f"part{number}"), "w") as file:
            source = file.create_dataset("entry/data", data=part, chunks=(1, 200, 200))
            layout[number * count : (number + 1) * count] = h5py.VirtualSource(source)
    with open_file(folder("master"), "w") as file:
        file.create_virtual_dataset("data", layout)
    yield
    with open_file(folder("master")) as file:
        found = file["data"][...]
    yield
    assert np.array_equal(found, images)


def write_packed(path, images, packed):
    def write(stack, at):
        stack.id.write_direct_chunk((at, 0, 0), packed[at % 8])

    write_frames(path, images, write, compression=1)


@program()
def detector_direct(folder, sizes):
    images = frames(sizes.times(400), 384)
    packed = [zlib.compress(image, 1) for image in images[:8]]
    yield
    write_packed(folder("scan"), images, packed)
    yield
    assert_holds(folder("scan"), "entry/data", images)


@program()
def forward_direct(folder, sizes):
    images = frames(sizes.times(400), 384)
    write_packed(folder("scan"), images, [zlib.compress(image, 1) for image in images[:8]])
    yield
    with open_file(folder("scan")) as file:
        stack = file["entry/data"].id
        sent = [stack.read_direct_chunk((at, 0, 0))[1] for at in range(len(images))]
    yield
    assert zlib.decompress(sent[-1]) == images[-1].tobytes()


@program()
def follow_links(folder, sizes):
    count = sizes.times(500)
    with open_file(folder("data"), "w") as data, open_file(folder("master"), "w") as master:
        for at in range(count):
            data[f"scan{at}"] = [at] * 10
            master[f"scan{at}"] = import_module("h5py").ExternalLink(folder("data"), f"scan{at}")
    yield
    with open_file(folder("master")) as master:
        found = [master[f"scan{at}"][0] for at in range(count)]
    yield
    assert found == list(range(count))


def save_state(path, fields, step):
    with open_file(path, "w") as file:
        file.attrs["step"] = step
        for number, field in enumerate(fields):
            file[f"fields/f{number}"] = field


@program()
def checkpoint_over_last(folder, sizes):
    fields = noise(sizes.times(30), 512, 512)
    save_state(folder("state"), fields, 0)
    yield
    for step in range(5):
        save_state(folder("state"), fields, step)
    yield 5 * 2 * len(fields) * [PAGE]
    assert_holds(folder("state"), "fields/f0", fields[0])


@program()
def checkpoint_in_place(folder, sizes):
    fields = noise(sizes.times(30), 256, 512)
    save_state(folder("state"), fields, 0)
    yield
    with open_file(folder("state"), "r+") as file:
        for step in range(10):
            for number, field in enumerate(fields[::-1]):
                file[f"fields/f{number}"][...] = field
            file.attrs["step"] = step
            file.flush()
    yield 10 * [*(field.nbytes for field in fields), PAGE]
    assert_holds(folder("state"), "fields/f0", fields[-1])


@program(target=0.3)
def patch_elements(folder, sizes):
    table = noise(2000, 2000)
    with open_file(folder("table"), "w") as file:
        file["table"] = table
    places = np.random.default_rng(1).integers(2000, size=(sizes.times(100), 2))
    yield
    for row, column in places:
        with open_file(folder("table"), "r+") as file:
            file["table"][row, column] = -1
    yield len(places) * [1_000_000]  # the table's chunks
    table[tuple(places.T)] = -1
    assert_holds(folder("table"), "table", table)


def save_weights(path, layers, kernel):
    with open_file(path, "w") as file:
        file.attrs["layer_names"] = [f"dense_{at}" for at in range(layers)]
        for at in range(layers):
            layer = file.create_group(f"dense_{at}")
            layer.attrs["weight_names"] = ["kernel", "bias"]
            layer["kernel"], layer["bias"] = kernel, kernel[0]


@program()
def save_model(folder, sizes):
    kernel = noise(128, 128)
    yield
    save_weights(folder("model"), sizes.times(300), kernel)
    yield
    assert_holds(folder("model"), "dense_0/kernel", kernel)


@program()
def load_model(folder, sizes):
    kernel = noise(128, 128)
    save_weights(folder("model"), sizes.times(300), kernel)
    yield
    with open_file(folder("model")) as file:
        layers = [file[name] for name in file.attrs["layer_names"]]
        weights = [[layer[name][()] for name in layer.attrs["weight_names"]] for layer in layers]
    yield
    assert np.array_equal(weights[-1][0], kernel)


def write_images(path, count):
    """Each image's bytes are its number."""
    images = np.repeat(np.arange(count).astype("u1"), 3072).reshape(count, 32, 32, 3)
    with open_file(path, "w") as file:
        file["images"] = images


@program()
def load_shuffled_rows(folder, sizes):
    write_images(folder("train"), count := sizes.times(120_000))
    order = np.random.default_rng(1).permutation(count)[: count // 10]
    yield
    with open_file(folder("train")) as file:
        images = file["images"]
        seen = [images[at][0, 0, 0] for at in order]
    yield
    assert np.array_equal(seen, order.astype("u1"))


@program()
def load_batches(folder, sizes):
    write_images(folder("train"), count := sizes.times(40_000))
    batches = np.sort(
        np.random.default_rng(1).permutation(count)[: count // 160 * 32].reshape(-1, 32)
    )
    yield
    with open_file(folder("train")) as file:
        seen = [file["images"][batch][:, 0, 0, 0] for batch in batches]
    yield
    assert np.array_equal(seen, batches.astype("u1"))


@program()
def load_by_reopening(folder, sizes):
    with open_file(folder("train"), "w") as file:
        for at in range(count := sizes.times(3000)):
            file[f"sample{at}"] = np.full(256, at)
    order = np.random.default_rng(1).permutation(count)[: count // 6]
    yield
    seen = []
    for at in order:
        with open_file(folder("train")) as file:
            seen.append(file[f"sample{at}"][()][0])
    yield
    assert np.array_equal(seen, order)


@program()
def load_blobs(folder, sizes):
    count = sizes.times(2000)
    with open_file(folder("train"), "w") as file:
        blobs = file.create_dataset("jpegs", (count,), import_module("h5py").vlen_dtype("u1"))
        for at in range(count):
            blobs[at] = np.full(10_000 + at % 1000, at % 256, "u1")
    order = np.random.default_rng(1).permutation(count)
    yield
    with open_file(folder("train")) as file:
        blobs = file["jpegs"]
        seen = [blobs[at][-1] for at in order]
    yield
    assert np.array_equal(seen, order % 256)


def write_spectra(folder, spectra):
    for at, spectrum in enumerate(spectra):
        with open_file(folder(f"run{at}"), "w") as file:
            file.attrs["run"] = at
            file["spectrum"] = spectrum
            file["spectrum"].attrs["units"] = "counts"


@program()
def write_small_files(folder, sizes):
    spectra = noise(sizes.times(300), 1000)
    yield
    write_spectra(folder, spectra)
    yield
    assert_holds(folder("run0"), "spectrum", spectra[0])


@program()
def read_small_files(folder, sizes):
    write_spectra(folder, spectra := noise(sizes.times(300), 1000))
    yield
    found = []
    for at in range(len(spectra)):
        with open_file(folder(f"run{at}")) as file:
            found.append(file["spectrum"][:])
    yield
    assert np.array_equal(found, spectra)


def write_instrument(path, devices):
    with open_file(path, "w") as file:
        for at in range(devices):
            device = file.create_group(f"entry/instrument/device{at}")
            device.attrs["NX_class"] = "NXpositioner"
            device["name"] = f"motor {at}"
            for field in ("value", "velocity", "offset", "limit"):
                device[field] = float(at)
                device[field].attrs["units"] = "mm"


@program()
def build_tree(folder, sizes):
    yield
    write_instrument(folder("scan"), sizes.times(200))
    yield
    assert_holds(folder("scan"), "entry/instrument/device1/limit", 1)


@program()
def visit_tree(folder, sizes):
    write_instrument(folder("scan"), sizes.times(200))
    found = {}

    def note(name, item):
        found[name] = dict(item.attrs), item[()] if hasattr(item, "shape") else None

    yield
    with open_file(folder("scan")) as file:
        file.visititems(note)
    yield
    assert found["entry/instrument/device1/limit"] == ({"units": "mm"}, 1)


@program()
def add_by_reopening(folder, sizes):
    write_instrument(folder("results"), 80)
    result, root = noise(100), root_replacements(folder("results"))
    yield
    for at in range(count := sizes.times(200)):
        with open_file(folder("results"), "a") as file:
            file[f"trial{at}"] = result
    yield count * root
    assert_holds(folder("results"), f"trial{count - 1}", result)


@program()
def write_tiles(folder, sizes):
    mosaic = noise(sizes.times(64) * 56, 3584)
    yield
    with open_file(folder("mosaic"), "w") as file:
        file.create_dataset("mosaic", data=mosaic, chunks=(56, 56))
    yield
    assert_holds(folder("mosaic"), "mosaic", mosaic)


@program()
def read_volume(folder, sizes):
    volume = noise(sizes.times(192), 512, 512)
    with open_file(folder("volume"), "w") as file:
        file["volume"] = volume
    yield
    with open_file(folder("volume")) as file:
        found = file["volume"][...]
    yield
    assert np.array_equal(found, volume)


def write_runs(path, count):
    with open_file(path, "w") as file:
        for at in range(count):
            file[f"run{at}"] = np.full(10, at)


@program()
def list_by_reopening(folder, sizes):
    write_runs(folder("results"), count := sizes.times(1000))
    yield
    for _ in range(10):
        with open_file(folder("results")) as file:
            last = file[max(file)][0]
    yield
    assert str(last) == max(map(str, range(count)))


@program()
def number_by_reopening(folder, sizes):
    write_runs(folder("results"), 200)
    result, root = noise(100), root_replacements(folder("results"))
    yield
    for _ in range(count := sizes.times(50)):
        with open_file(folder("results"), "a") as file:
            file[f"run{len(file)}"] = result
    yield count * root
    assert_holds(folder("results"), f"run{199 + count}", result)


@program()
def checkpoint_by_renaming(folder, sizes):
    write_runs(folder("state"), 1000)
    field, root = noise(128, 128), root_replacements(folder("state"))
    yield
    with open_file(folder("state"), "a") as file:
        for step in range(count := sizes.times(200)):
            file["partial"] = field
            file.flush()
            file.move("partial", f"step{step}")
    yield root + count * [RENAME]
    assert_holds(folder("state"), f"step{count - 1}", field)


@program()
def rename_runs(folder, sizes):
    write_runs(folder("results"), count := sizes.times(400))
    root = root_replacements(folder("results"))
    yield
    with open_file(folder("results"), "a") as file:
        for at in range(count):
            file.move(f"run{at}", f"trial{at}")
    yield root + count * [RENAME]
    assert_holds(folder("results"), "trial1", np.full(10, 1))


@program()
def delete_runs(folder, sizes):
    write_runs(folder("results"), count := sizes.times(1000))
    root = root_replacements(folder("results"))
    yield
    with open_file(folder("results"), "a") as file:
        for at in range(0, count, 2):
            del file[f"run{at}"]
    yield root
    with open_file(folder("results")) as file:
        assert set(file) == {f"run{at}" for at in range(1, count, 2)}


@program()
def copy_tree(folder, sizes):
    write_instrument(folder("scan"), sizes.times(200))
    yield
    with open_file(folder("scan")) as source, open_file(folder("copy"), "w") as copy:
        source.copy("entry", copy)
    yield
    assert_holds(folder("copy"), "entry/instrument/device1/limit", 1)


@program()
def fill_rows_and_flush(folder, sizes):
    rows = noise(sizes.times(500), 100)
    yield
    with open_file(folder("table"), "w") as file:
        table = file.create_dataset("table", (10 * len(rows), 100), "f4")
        for at, row in enumerate(rows):
            table[at] = row
            file.flush()
    yield len(rows) * [PAGE]
    assert_holds(folder("table"), "table", np.pad(rows, [(0, 9 * len(rows)), (0, 0)]))
