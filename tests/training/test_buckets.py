"""Runs at gs:// and s3:// URLs, with a fake in the drivers' place."""

import importlib
import json
import sys
from pathlib import Path

import chex
import pytest
from buckets import Bucket
from tiny import TINY, TINY_ARGUMENTS

import muzero

DRIVERS = importlib.import_module("fsspec.registry")._registry


@pytest.fixture(autouse=True)
def objects(monkeypatch, tmp_path):
    """The bucket's contents. No test may leave anything in the working folder."""
    monkeypatch.setattr(Bucket, "objects", {})
    for scheme in Bucket.protocol:
        monkeypatch.setitem(DRIVERS, scheme, Bucket)
    # Nothing may reach a real client, which would look for credentials. tensorboardX has its own.
    for name in ("gcsfs", "s3fs"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setattr("tensorboardX.record_writer.REGISTERED_FACTORIES", {})
    monkeypatch.chdir(tmp_path)
    yield Bucket.objects
    assert not list(tmp_path.iterdir())


def upload(folder, url):
    for file in folder.rglob("*"):
        if file.is_file():
            Bucket.objects[f"{url}/{file.relative_to(folder)}"] = file.read_bytes()


def test_a_run_in_a_bucket_trains_resumes_loads_and_plots(objects, cartpole_run, muzero_main):
    url = "gs://bucket/run"
    printed = muzero_main("train", "CartPole-v1", *TINY_ARGUMENTS, "--out", url, "--tensorboard")
    assert f"Saved in {url}" in printed.out
    chex.assert_trees_all_equal(muzero.load(url).weights, cartpole_run.agent.weights)
    (events,) = (data for key, data in objects.items() if "/tensorboard/" in key)
    assert events.count(b"env_steps") == len(cartpole_run.metrics)

    run = muzero.resume(Path(url), "env_steps=432", progress=False)  # Path drops a slash.
    assert [*map(json.loads, objects["bucket/run/metrics.jsonl"].splitlines())] == run.metrics
    assert {key.split("/")[3] for key in objects if "/checkpoints/" in key} == {"400", "432"}
    assert not any("/." in key for key in objects)
    assert muzero.load(run.path, "best").config.env_steps == 432
    assert "mean return" in muzero_main("eval", f"{url}@4", "--episodes", 4).out
    muzero_main("plot", url, "--out", "s3://other/curves.svg")
    assert b"<svg" in objects["other/curves.svg"]
    refusal = muzero_main("train", "CartPole-v1", *TINY_ARGUMENTS, "--out", url, status=2).err
    assert f"muzero resume {url}" in refusal


def test_seeds_and_comparisons_go_to_a_bucket(objects, monkeypatch):
    short = TINY | {"env_steps": 128, "evaluation": {"count": 1, "episodes": 4}}
    seeds = muzero.train_seeds("CartPole-v1", short, seeds=2, out="s3://b/two [a]", progress=False)
    assert json.loads(objects.pop("b/two [a]/summary.json")) == seeds.summary
    assert muzero.resume_seeds("s3://b/two [a]/", progress=False).summary == seeds.summary
    assert objects["b/two [a]/learning_curve.png"].startswith(b"\x89PNG")

    monkeypatch.setattr("muzero.comparison.compare.BUDGETS", (4,))
    options = dict(seeds=1, games=4, out="s3://b/report", progress=False)
    results = muzero.compare("CartPole-v1", ["gumbel_muzero"], short, **options).results
    assert json.loads(objects["b/report/results.json"]) == results
    assert objects["b/report/strength.png"].startswith(b"\x89PNG")


def test_a_run_of_format_1_opens_from_a_bucket():
    upload(Path(__file__).parent / "format_1", "bucket/old")
    assert [muzero.load("gs://bucket/old").act(5)] == [-1]


def test_a_bucket_that_stops_answering_is_named(cartpole_run, monkeypatch):
    class Outage(Exception):
        pass

    def fail(*_, **__):
        raise Outage("503 Service Unavailable")

    def begin_outage(row, agent):
        monkeypatch.setattr(Bucket, "_open", fail)

    options = dict(out="gs://bucket/run", progress=False, on_evaluation=begin_outage)
    with pytest.raises(muzero.TrainingError, match="Cannot write to gs://bucket/run: 503"):
        muzero.train(cartpole_run.config, **options)
    monkeypatch.setattr(Bucket, "ls", fail)
    monkeypatch.setattr(Bucket, "__init__", fail)
    with pytest.raises(muzero.InputError, match="Cannot reach gs://bucket/run: 503"):
        muzero.load("gs://bucket/run")


@pytest.mark.parametrize(
    ("command", "url", "message"),
    [
        ("train", "s3://bucket/run", "install muzero[s3]"),
        ("train", "gss://bucket/run", "scheme 'gss' is not supported"),
        ("train", "gs://", "names no bucket"),
        ("train", "cache::gs://bucket/run", "neither a path nor a URL"),
        ("compare", "nowhere://bucket/run", "scheme 'nowhere' is not supported"),
    ],
)
def test_a_url_that_cannot_be_used_is_refused(muzero_main, monkeypatch, command, url, message):
    monkeypatch.delitem(DRIVERS, "s3")
    choices = ["--algorithms", "muzero", "--seeds", 1, "--games", 1] * (command == "compare")
    arguments = command, "CartPole-v1", *TINY_ARGUMENTS, *choices, "--out", url
    assert message in muzero_main(*arguments, status=2).err


def test_a_file_url_is_a_local_path(cartpole_run):
    assert muzero.load(cartpole_run.path.as_uri()).config == cartpole_run.config
