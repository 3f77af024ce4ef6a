import multiprocessing
import os
import random
import resource
import signal
import time

from egosense.errors import InputError
from egosense.library.store import LibraryStore
from tests.library.test_store import ENCODERS, lesson

# A server that has imported this module forks each teacher at once.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload([__name__])


def teach_until_stopped(path, acknowledge, file_limit=None):
    if file_limit:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    acknowledge.send(None)
    try:
        library = LibraryStore(path)
        while True:
            acknowledge.send([e.id for e in library.store([lesson("tea")] * 3, ENCODERS)])
    except InputError as error:
        acknowledge.send(str(error))


def start_teacher(path, file_limit=None):
    ours, theirs = processes.Pipe(duplex=False)
    teacher = processes.Process(target=teach_until_stopped, args=(path, theirs, file_limit))
    teacher.start()
    theirs.close()
    ours.recv()
    return teacher, ours


def drain(pipe):
    try:
        while True:
            yield pipe.recv()
    except EOFError:
        return


def assert_whole(path, acknowledged):
    library = LibraryStore(path)
    stored = {example.id for example in library.examples()}
    assert acknowledged
    assert acknowledged <= stored
    assert len(stored) % 3 == 0
    assert all(library.windows(example_id, ENCODERS) for example_id in stored)


def test_a_hundred_kills_lose_nothing_that_was_acknowledged(tmp_path):
    moments, acknowledged = random.Random(0), set()
    for _ in range(100):
        teacher, pipe = start_teacher(tmp_path / "library")
        # On a busy machine, kills by the clock alone would all come before the first lesson.
        for _ in range(moments.randrange(3)):
            acknowledged.update(pipe.recv())
        time.sleep(moments.uniform(0, 0.02))
        os.kill(teacher.pid, signal.SIGKILL)
        teacher.join()
        acknowledged.update(*drain(pipe))
    assert_whole(tmp_path / "library", acknowledged)


def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    teacher, pipe = start_teacher(tmp_path / "library", file_limit=100_000)
    *taught, message = drain(pipe)
    teacher.join()
    assert "has room" in message
    assert_whole(tmp_path / "library", set().union(*taught))
