"""One fit on several cores: `spread`, and a random stream for each item."""

import os
import threading
import weakref
from contextlib import suppress

import jax
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

from bench_pacvb._support import evaluations, spreading
from bench_pacvb.extend import (
    item_streams,
    native,
    next_exponential,
    next_normal,
    next_uniform,
    serial_blas,
    spread,
)

SLOW = 1e9


def threads_used(patience=0.05):
    """Each slice waits for the other, so a helper takes one if there is any."""
    meeting = threading.Barrier(2)

    def meet(part):
        with suppress(threading.BrokenBarrierError):
            meeting.wait(patience)
        return threading.get_ident()

    return len(set(spread(meet, 2, SLOW)))


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, 3000), st.floats(0, 1e7), st.integers(1, 9))
def test_the_slices_cover_the_items_in_order(count, nanoseconds, multiple):
    parts = spread(lambda part: part, count, nanoseconds, multiple=multiple)
    assert [item for part in parts for item in range(part.start, part.stop)] == [*range(count)]
    assert all(part.start % multiple == 0 and part.stop > part.start for part in parts)


def test_only_large_work_is_shared_and_a_hold_on_blas_is_no_limit(on_cores):
    with on_cores(2):
        assert spread(lambda part: part, 100, 100) == [slice(0, 100)]
        with serial_blas():
            assert threads_used(patience=30) == 2
        assert spread(lambda part: threads_used(), 2, SLOW) == [1, 1]


def test_each_kind_of_limit_holds(on_cores, monkeypatch):
    with on_cores(1):
        assert threads_used() == 1
    with on_cores(2):
        with threadpool_limits(1), serial_blas():
            assert threads_used() == 1
        monkeypatch.setenv("OMP_NUM_THREADS", "1")
        assert threads_used() == 1


def test_a_forked_process_gets_helpers_of_its_own(on_cores, monkeypatch):
    def names():
        meeting = threading.Barrier(2)
        return set(spread(lambda part: (meeting.wait(30), threading.current_thread())[1], 2, SLOW))

    with on_cores(2):
        parents = names()
        with spreading._helpers(os.getpid(), tuple(spreading.allowed_cpus())).in_use:
            monkeypatch.setattr(os, "getpid", lambda: -1)
            assert names() & parents == {threading.current_thread()}


def test_holds_on_blas_that_overlap_leave_it_as_it_was():
    with threadpool_limits(2):
        before, first, second = threadpool_info(), serial_blas(), serial_blas()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert {pool["num_threads"] for pool in threadpool_info() if "blas" in pool["prefix"]} == {
            1
        }
        second.__exit__(None, None, None)
        assert threadpool_info() == before


@pytest.mark.parametrize("in_caller", [True, False])
def test_an_interruption_on_any_thread_reaches_the_caller_and_ends_the_work(on_cores, in_caller):
    caller, begun, failed = threading.get_ident(), [], threading.Event()

    def work(part):
        begun.append(part)
        if (threading.get_ident() == caller) == in_caller:
            failed.set()
            raise KeyboardInterrupt
        failed.wait(30), threading.Event().wait(0.02)

    with on_cores(2), pytest.raises(KeyboardInterrupt):
        spread(work, 1000, SLOW)
    assert len(begun) < 500


def test_helpers_count_evaluations_and_compute_in_float64(on_cores, plane):
    meeting = threading.Barrier(2)

    def work(part):
        meeting.wait(30)
        plane.risk(np.ones((3, plane.dimension)))
        return jax.config.jax_enable_x64

    with on_cores(2), jax.enable_x64(), evaluations.counting() as total, evaluations.one_fit(1):
        assert spread(work, 2, SLOW) == [True, True]
    assert (total.risk, total.is_complete) == (6 * plane.size, True)


def test_helpers_keep_their_precision_hold_no_work_and_end_with_their_pool(on_cores):
    def on_each_thread(held=None):
        meeting = threading.Barrier(3)

        def work(part):
            meeting.wait(30)
            return threading.current_thread(), jax.config.jax_enable_x64, held is None

        return [each[:2] for each in spread(work, 3, SLOW) if each[0] is not caller]

    caller, was_on = threading.current_thread(), jax.config.jax_enable_x64
    with on_cores(3):
        try:
            jax.config.update("jax_enable_x64", True)
            on_each_thread()
            jax.config.update("jax_enable_x64", False)
            threads, settings = zip(*on_each_thread(), strict=True)
        finally:
            jax.config.update("jax_enable_x64", was_on)
        array, freed = np.ones(1), threading.Event()
        weakref.finalize(array, freed.set)
        on_each_thread(array)
        del array
        assert freed.wait(30)
    assert settings == (True, True)
    for thread in threads:
        thread.join(30)
        assert not thread.is_alive()


@native
def draws(streams, length):
    values = np.empty((3, len(streams), length))
    for item in range(len(streams)):
        for step in range(length):
            values[0, item, step] = next_uniform(streams, item)
            values[1, item, step] = next_normal(streams, item)
            values[2, item, step] = next_exponential(streams, item)
    return values


def test_the_streams_have_their_laws_out_to_the_tails_and_are_independent(rng):
    values = draws(item_streams(rng, 2000), 1000)
    tail = np.geomspace(1e-5, 0.005, 12)
    shares = np.r_[0, tail, np.linspace(0.01, 0.99, 200), 1 - tail[::-1], 1]
    for sample, law in zip(values, [stats.uniform, stats.norm, stats.expon], strict=True):
        counts = np.histogram(sample, law.ppf(shares))[0]
        assert stats.chisquare(counts, sample.size * np.diff(shares)).pvalue > 1e-3
    uniform, normal = values[0] - 0.5, values[1]
    for product in (uniform * normal, normal[1:] * normal[:-1], normal[:, 1:] * normal[:, :-1]):
        assert abs(product.mean()) < 4 * product.std() / np.sqrt(product.size)


def test_the_streams_never_change_since_other_files_keep_compiled_copies():
    first = draws(np.zeros(1, np.uint64), 1).ravel()
    assert first[0] == (0xE220A8397B1DCDAF >> 11) / 2**53  # SplitMix64's first word from zero
    sums = draws(np.zeros(1, np.uint64), 10**5).sum(axis=(1, 2))
    assert sums == pytest.approx([50132.2803100, -607.4224935, 99853.4275297], abs=1e-6)
