"""Times the limit, tidemark and its peers in turn. A run counts only once its output has been checked."""

import contextlib
import json
import os
from collections import defaultdict
from pathlib import Path

from databases import CLIENT, ROOT, Checksum, expect
from measure import Failure, measure

BINARY = Path(os.environ.get("TIDEMARK_BINARY", ROOT / "build/tidemark")).resolve()
READ = "limit: read the source, discard the rows"
BULK_LOAD = "limit: bulk load from a file, with the key"
TIDEMARK = "tidemark"
SLOW_PEER_SECONDS = 15


class Trial:
    """The checked runs of one case, by who made them, and why any peer has none."""

    def __init__(self):
        self.runs = defaultdict(list)
        self.failures = {}

    def add(self, name, run):
        self.runs[name].append(run)

    def add_peer(self, name, attempt, *arguments):
        """A peer runs again unless it was slow or failed. Its failure is reported, and stops nothing else."""
        if name in self.failures or any(run.seconds > SLOW_PEER_SECONDS for run in self.runs.get(name, [])):
            return
        try:
            self.add(name, attempt(*arguments))
        except Failure as failure:
            self.runs.pop(name, None)
            self.failures[name] = str(failure)


def tidemark(target, *arguments, source=None, **options):
    environment = os.environ | {"TIDEMARK_CACHE": str(target.folder / "cache")}
    return measure([BINARY, *arguments], *filter(None, [source, target]), env=environment, **options)


def sync(source, target, *arguments, inserted=0, updated=0, deleted=0, job=None):
    """Runs `tidemark sync`, and holds the counts that it prints to the true ones."""
    only = ["--table", source.shape.name] if source.shape.table_count == 1 else []
    subject = [job] if job else [source.database.url, target.url, *only]
    run = tidemark(target, "sync", *subject, *arguments, "--json", source=source.database)
    lines = [json.loads(line) for line in run.output.splitlines()]
    expected = {"inserted": inserted, "updated": updated, "deleted": deleted}
    expect("counts", {count: sum(line[count] for line in lines) for count in expected}, expected)
    return run


def check_mirror(source, target):
    expect("rows in the target", target.checksum(source.shape), source.checksum)


def check_history(source, target, old_versions, is_open="valid_to >= '9999-12-31'"):
    expect("open versions", target.checksum(source.shape, "_history", is_open), source.checksum)
    expect("closed versions", target.checksum(source.shape, "_history", f"NOT ({is_open})"), old_versions)


def read_limit(source):
    query = f"SELECT {source.shape.names} FROM {source.shape.name}"
    run = measure([CLIENT, "drain", source.database.url, query], source.database)
    expect("number of rows read", int(run.output.split()[0]), source.checksum.rows)
    return run


def bulk_load_limit(lab, source, engine):
    script = lab.bulk_load_script(engine, source.shape, source.rows)
    with lab.database(engine) as target:
        run = measure([CLIENT, "execute", target.url, script], target)
        expect("rows after the bulk load", target.checksum(source.shape), source.first_checksum)
        return run


def first_load(lab, source, engine, load):
    with lab.database(engine) as target:
        run = load(source, target)
        check_mirror(source, target)
        return run


def tidemark_load(source, target):
    return sync(source, target, inserted=source.checksum.rows)


def time_first_load(lab, source, engine, repeat=1, *, limit=False, peers=()):
    trial = Trial()
    for _ in range(repeat):
        if limit:
            trial.add(READ, read_limit(source))
            trial.add(BULK_LOAD, bulk_load_limit(lab, source, engine))
        trial.add(TIDEMARK, first_load(lab, source, engine, tidemark_load))
        for peer in peers:
            trial.add_peer(peer.name, first_load, lab, source, engine, peer.load)
    return trial


def time_days(lab, source, engine, repeat=1, *, limit=False, peers=()):
    """Each round is a new day. The first load into history comes before them, and is not timed."""
    trial = Trial()
    old_versions = Checksum()

    def peer_day(peer, target):
        run = peer.snapshot(source, target)
        check_history(source, target, old_versions, peer.is_open)
        return run

    with contextlib.ExitStack() as cleanup:
        target = cleanup.enter_context(lab.database(engine))
        sync(source, target, "--write", "history", inserted=source.checksum.rows)
        target.analyze()
        peer_targets = {peer: cleanup.enter_context(lab.database(engine)) for peer in peers}
        for peer, peer_target in peer_targets.items():
            trial.add_peer(peer.name, peer_day, peer, peer_target)
            trial.runs.pop(peer.name, None)  # that was its first load
            peer_target.analyze()

        for _ in range(repeat):
            day = source.pass_day()
            old_versions += day.old_versions
            if limit:
                trial.add(READ, read_limit(source))
            trial.add(TIDEMARK, sync(source, target, "--write", "history", updated=day.updated, deleted=day.deleted))
            check_history(source, target, old_versions)
            for peer, peer_target in peer_targets.items():
                trial.add_peer(peer.name, peer_day, peer, peer_target)
    return trial
