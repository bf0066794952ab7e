"""Uses the package that python.txtar has installed."""

import json
import multiprocessing
import os
import re
import threading
import time
import tracemalloc
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import models
import numpy as np
import onnx
from numpy.testing import assert_allclose, assert_array_equal


def tensors(folder, role, number=0):
    paths = Path(os.environ["ZOO"], folder, f"test_data_set_{number}").glob(f"{role}_*.pb")
    return {t.name: onnx.numpy_helper.to_array(t) for t in map(onnx.load_tensor, map(str, paths))}


def check(model, folder, number=0):
    got, want = model.run(tensors(folder, "input", number)), tensors(folder, "output", number)
    assert got.keys() == want.keys()
    for name, array in want.items():
        assert (got[name].dtype, got[name].shape) == (array.dtype, array.shape)
        assert_allclose(got[name], array, rtol=1e-3, atol=1e-4)


inherited = []


def check_vad(*given):
    for model in [*given, *inherited] or [models.load("vad")]:
        check(model, "models/silero_vad")


def in_pool(method, *arguments):
    with multiprocessing.get_context(method).Pool(2) as pool:
        pool.starmap_async(check_vad, [arguments] * 4).get(timeout=60)


def mixed(**changes):
    return {"half": np.ones(2, np.float32), "small": np.ones(2, np.uint8), "flag": True, "word": [["a"]]} | changes


class Package(unittest.TestCase):
    def test_models_from_several_threads(self):
        for name, folder in ("minilm", "models/minilm"), ("tfidf", "loads/tfidf_boosting"):
            with models.load(name, threads=2) as model, ThreadPoolExecutor(3) as threads:
                list(threads.map(check, [model] * 4, [folder] * 4, [1, 0, 1, 0]))

    def test_streams_from_several_threads(self):
        model = models.load("vad", threads=1)

        def listen(seed):
            stream, state = model.stream(), np.zeros((2, 1, 128), np.float32)
            for frame in np.random.default_rng(seed).normal(0, 0.1, (50, 1, 576)).astype(np.float32):
                want = model.run({"input": frame, "sr": 16000, "state": state})
                state = want["stateN"]
                assert_allclose(stream.step({"input": frame, "sr": 16000})["output"], want["output"], rtol=1e-4)
            assert_allclose(stream.state()["state"], state, atol=1e-5)

        self.assertEqual(model.stream().state(), {})
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(listen, range(4)))

    def test_other_threads_run_during_a_call(self):
        model = models.load("minilm", threads=1, max_runs=1)
        inputs = {name: np.tile(x, (8, 1)) for name, x in tensors("models/minilm", "input").items()}
        runner = threading.Thread(target=model.run, args=(inputs,))
        runner.start()
        wakings = 0
        while runner.is_alive():
            time.sleep(0.0001)
            wakings += 1
        self.assertGreater(wakings, 10)

    def test_pools_after_loading(self):
        model = models.load("vad")
        self.assertRaisesRegex(models.ForkError, "spawn", in_pool, "fork")
        self.assertRaisesRegex(TypeError, "call load in each process", in_pool, "fork", model)
        inherited.append(model)
        self.assertRaisesRegex(models.ForkError, "spawn", in_pool, "fork")
        in_pool("spawn")
        check_vad(model)

    def test_rewinding(self):
        model = models.load("cache")
        stream = model.stream()
        for x in [1], [2, 3], [4]:
            y = stream.step({"x": x})["y"]
        assert_array_equal(y, [-1, -2, -3, -4])
        clone, state = stream.clone(), stream.state()
        stream.truncate(1)
        self.assertEqual((stream.length, clone.length), (1, 4))
        assert_array_equal(stream.step({"x": [5]})["y"], [-1, -5])
        assert_array_equal(y, [-1, -2, -3, -4])
        stream.set_state(state)
        assert_array_equal(stream.step({"x": [6]})["y"], clone.step({"x": [6]})["y"])
        for length in 6, -1, 1 << 64:
            self.assertRaises(models.InputError, stream.truncate, length)
        stream.reset()
        self.assertEqual(stream.length, 0)
        model.close()
        self.assertRaises(models.ClosedError, stream.step, {"x": [1]})

    def test_layouts_and_types(self):
        model, x = models.load("mixed"), np.arange(8, dtype=np.float32)
        unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1)
        for half in x, x[::-2], x.astype(">f4"), x.astype(np.float16), unaligned, x[:0], [1, 2.5], memoryview(x):
            assert_array_equal(model.run(mixed(half=half))["same"], np.array(half, np.float32), strict=True)
        for small in [0, 1, 1], [1] * 1000, [], [0, 255]:
            assert_array_equal(model.run(mixed(small=small))["found"], np.nonzero(small))
        assert_array_equal(model.run(mixed())["other"], np.array(False), strict=True)
        words = [["é😀"], [""], ["a\0"], ["\udcff"], ["long" * 10000]]
        for word in words, np.array(words[:2]), np.array(words[:3], np.dtypes.StringDType()), np.empty((0, 1), str):
            self.assertEqual(model.run(mixed(word=word))["echo"].tolist(), np.array(word, object).tolist())
        first, again, other = (model.run(mixed(), seed=seed)["dice"].tolist() for seed in (1, 1, None))
        self.assertTrue(first == again != other)

    def test_arrays_are_not_copied(self):
        model, small = models.load("mixed"), np.zeros(1 << 22, np.uint8)
        small.flags.writeable = False
        tracemalloc.start()
        model.run(mixed(small=small))
        self.assertLess(tracemalloc.get_traced_memory()[1], small.nbytes // 8)
        tracemalloc.stop()

    def test_mistakes(self):
        model = models.load("mixed", memory_limit=1 << 20)
        for changes, message in [
            ({"half": np.ones(2)}, "input 'half': the elements are float64, want float32"),
            ({"half": np.float32(1)}, "input 'half': shape is [], want [n]"),
            ({"half": None}, "input 'half': the elements are object"),
            ({"half": [[1], [2, 3]]}, "input 'half': "),
            ({"small": [256]}, "input 'small': a value does not fit uint8"),
            ({"small": [1.5]}, "input 'small': the elements are float64"),
            ({"word": [[1]]}, "input 'word': an element is int"),
            ({"word": [["a", "b"]]}, 'input "word": shape is [1, 2], want [w, 1]'),
            ({"wrod": []}, "there is no input 'wrod'"),
        ]:
            with self.assertRaisesRegex(models.InputError, re.escape(message)):
                model.run(mixed(**changes))
        self.assertRaisesRegex(ValueError, "'half' is missing", model.run, {})
        self.assertRaisesRegex(TypeError, "want a dict", model.run, np.ones(2))
        self.assertRaises(models.LimitError, model.run, mixed(half=np.ones(1 << 20, np.float32)))
        self.assertRaisesRegex(models.Error, "--state", model.stream)
        self.assertRaisesRegex(models.InputError, "minilm", models.load, "other")
        self.assertRaisesRegex(models.InputError, "'thread'", models.load, "vad", thread=1)
        self.assertRaisesRegex(models.InputError, "threads", models.load, "vad", threads=1 << 32)
        self.assertRaisesRegex(models.Error, "regenerate", models.load, "vad", weights="hostile.onnx", mapped=True)

    def test_many_items(self):
        model, whole = models.load("minilm", max_batch=2, mapped=True), tensors("models/minilm", "input")
        items = [{name: x[:, :length] for name, x in whole.items()} for length in (3, 9, 5)]
        want = [model.run(item) for item in items]
        items.insert(1, items[0] | {"input_ids": np.full((1, 3), 1 << 30)})
        with self.assertRaisesRegex(models.BatchError, "item 1: ") as raised:
            model.run_all(items)
        results = raised.exception.results
        self.assertIsInstance(results.pop(1), models.InputError)
        del items[1]
        for got, alone in zip(results + model.run_all(items), want * 2, strict=True):
            for name in alone:
                assert_allclose(got[name], alone[name], atol=1e-4)
        self.assertRaisesRegex(models.InputError, "item 1: input", model.run_all, [whole, {}])
        self.assertEqual(model.run_all([]), [])

        model, words = models.load("mixed"), [[["a"]], [["b"], ["c"]], [["d"]]]
        model.run(mixed())
        results = model.run_all([mixed(word=word) for word in words], seeds=[1, 2, 1])
        self.assertEqual([result["echo"].tolist() for result in results], words)
        assert_array_equal(results[2]["dice"], model.run(mixed(), seed=1)["dice"])
        model.close()
        self.assertRaises(models.ClosedError, model.run_all, [mixed()])

    def test_many_streams(self):
        model = models.load("cache")
        streams = [model.stream(), model.stream()]
        model.step_all(streams, [{"x": [1]}, {"x": [2, 3]}])
        self.assertEqual([out["y"].tolist() for out in model.step_all(streams, [{"x": [4]}] * 2)], [[-1, -4], [-2, -3, -4]])
        self.assertRaises(models.InputError, model.step_all, streams[:1] * 2, [{"x": [1]}] * 2)
        streams[0].close()
        with self.assertRaises(models.BatchError) as raised:
            model.step_all(streams, [{"x": [5]}] * 2)
        self.assertIsInstance(raised.exception.results[0], models.ClosedError)
        assert_array_equal(raised.exception.results[1]["y"], [-2, -3, -4, -5])

    def test_pictures(self):
        model, photo = models.load("see"), np.arange(6 * 9 * 3, dtype=np.uint8).reshape(6, 9, 3)
        part, gray = photo[1:3, 2:6], photo[..., 0]
        for boxed in part, [part], part[None], models.Frame(part[..., ::-1], "bgr"), models.Frame(photo, crop=(2, 1, 4, 2)):
            got = model.run({"boxed": boxed, "open": [gray, gray[::-1]]})
            assert_array_equal(got["a"], [part])
            assert_array_equal(got["b"], [gray, gray[::-1]])
        red = models.Frame(np.array([[81, 81], [81, 81], [90, 240]], np.uint8), "nv12")
        got = model.run({"boxed": red, "open": models.Frame(photo, input_size=(3, 5))})
        self.assertEqual((red.placement, got["b"].shape), ((1, 0, 2, 2), (1, 3, 5)))
        assert_allclose(got["a"][0, 0, :2], [[0, 0, 0], [255, 0, 0]], atol=1)
        for boxed in photo / 255, photo.T, photo[:0], models.Frame(photo, "nv12"), models.Frame(photo, "cmyk"), [photo] * 2:
            self.assertRaisesRegex(models.InputError, "boxed", model.run, {"boxed": boxed, "open": gray})

    def test_hostile_names(self):
        names, model = json.loads(Path("hostile.json").read_text()), models.load("hostile")
        count = len(names["inputs"])
        got = model.run({name: np.full((1, count), i, np.float32) for i, name in enumerate(names["inputs"])})
        self.assertEqual([port.name for port in model.inputs], names["inputs"])
        self.assertEqual([got[name][0, 0] for name in names["outputs"]], [-i for i in range(count)])
        self.assertEqual(got["toString"], [dict.fromkeys(names["inputs"], 0)])


if __name__ == "__main__":
    in_pool("fork")  # while this process has loaded nothing
    unittest.main()
