import asyncio
import threading
import time

import pytest

from streamer.kafka.turns import Turns


def test_the_loop_goes_on_beside_a_long_job_and_the_jobs_behind_it():
    async def run():
        turns, freed = Turns(), threading.Event()
        jobs = asyncio.gather(turns.compute(freed.wait, 60), turns.compute(freed.is_set))
        await asyncio.sleep(0)
        freed.set()  # only a loop that is running can do this
        return await jobs

    assert asyncio.run(run()) == [True, True]


def test_a_short_job_runs_on_the_loop_but_never_beside_another():
    async def run():
        turns, freed = Turns(), threading.Event()
        alone = await turns.compute(threading.current_thread, is_short=True)
        jobs = asyncio.gather(turns.compute(freed.wait, 60), turns.compute(freed.is_set, is_short=True))
        await asyncio.sleep(0)
        freed.set()
        return alone, await jobs

    assert asyncio.run(run()) == (threading.current_thread(), [True, True])


def test_a_job_that_fails_raises_in_its_task():
    with pytest.raises(ZeroDivisionError):
        asyncio.run(Turns().compute(divmod, 1, 0))


def test_a_task_gives_way_until_a_commit_ends_or_its_own_time_is_up():
    async def run():
        turns, answered = Turns(), asyncio.Event()
        commit = asyncio.create_task(turns.commit(answered.wait()))
        await asyncio.sleep(0)
        patient = asyncio.create_task(turns.give_way(until=time.monotonic() + 3600))
        await turns.give_way(until=time.monotonic() + 0.01)
        assert not patient.done()
        answered.set()
        await patient
        assert await commit

    asyncio.run(run())


def test_a_cancelled_task_takes_its_commit_with_it():
    async def run():
        answer = asyncio.get_running_loop().create_future()
        commit = asyncio.create_task(Turns().commit(asyncio.wait_for(answer, None)))
        await asyncio.sleep(0.01)
        commit.cancel()
        await asyncio.wait([commit])
        return answer.cancelled()

    assert asyncio.run(run())
