//! Threads, cancellation and progress for one call.
//!
//! Callers cut their work into tasks that depend on the data alone and get the results back in
//! order, so the number of threads never changes a bit. The pool lives as long as the call: a
//! global one would hang after `fork`.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result, ensure};

/// Work shorter than this, in nanoseconds, does not repay waking a thread.
const SMALL_JOB: f64 = 150e3;
const POLL_INTERVAL: Duration = Duration::from_millis(30);
const MAX_THREADS: usize = 1024;

/// The caller's view of a running call. It is used on the calling thread only.
pub trait Monitor: Sync {
    /// Fails if the caller wants the work to stop.
    fn poll(&self) -> Result<()>;
    /// `done` steps of about `total` are over, and `value` is the figure being improved.
    fn report(&self, done: usize, total: usize, value: f64) -> Result<()>;
}

pub struct Runtime<'a> {
    jobs: Option<isize>,
    pool: OnceLock<Option<ThreadPool>>,
    monitor: Option<&'a dyn Monitor>,
    caller: ThreadId,
    last_poll: Mutex<Instant>,
    busy: AtomicBool,
    muted: AtomicBool,
    cancelled: AtomicBool,
}

impl<'a> Runtime<'a> {
    /// `jobs` is a thread count; -1 is all cores, -2 all but one; `None` is `OMP_NUM_THREADS` if
    /// that is set, else all cores.
    pub fn new(jobs: Option<isize>, monitor: Option<&'a dyn Monitor>) -> Result<Self> {
        ensure!(jobs != Some(0), "n_jobs is 0; give a thread count, -1 for all cores, or None");
        Ok(Self { jobs, monitor, ..Self::serial() })
    }

    pub fn serial() -> Self {
        Self {
            jobs: Some(1),
            pool: OnceLock::new(),
            monitor: None,
            caller: thread::current().id(),
            last_poll: Mutex::new(Instant::now()),
            busy: AtomicBool::new(false),
            muted: AtomicBool::new(false),
            cancelled: AtomicBool::new(false),
        }
    }

    /// The most threads that this call may use. No result may depend on it.
    pub fn threads(&self) -> usize {
        static CORES: OnceLock<usize> = OnceLock::new();
        let cores =
            || *CORES.get_or_init(|| thread::available_parallelism().map_or(1, NonZero::get));
        let threads = match self.jobs {
            Some(jobs @ 1..) => jobs.unsigned_abs(),
            Some(jobs) => (cores() + 1).saturating_sub(jobs.unsigned_abs()),
            None => std::env::var("OMP_NUM_THREADS")
                .ok()
                .and_then(|text| text.split(',').next()?.trim().parse().ok())
                .unwrap_or_else(cores),
        };
        threads.clamp(1, MAX_THREADS)
    }

    /// Fails once the caller has asked to stop. Long loops call it at least every 50 ms, from any
    /// thread; it costs about 40 ns.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        let Some(monitor) = self.monitor_here() else { return Ok(()) };
        let mut last_poll = self.last_poll.lock().unwrap_or_else(PoisonError::into_inner);
        if last_poll.elapsed() < POLL_INTERVAL {
            return Ok(());
        }
        *last_poll = Instant::now();
        monitor.poll()
    }

    /// Shows progress, if anyone is watching, and then does [`Self::check`].
    pub fn report(&self, done: usize, total: usize, value: f64) -> Result<()> {
        if let Some(monitor) = self.monitor_here().filter(|_| !self.muted.load(Relaxed)) {
            monitor.report(done, total, value)?;
        }
        self.check()
    }

    /// Runs `task` on every item and returns the results in order.
    ///
    /// `nanoseconds` estimates one task on one core; small jobs, and jobs started from inside a
    /// task, stay on their thread. Items may be mutable chunks of an output.
    pub fn map<I, T>(
        &self,
        items: impl IntoIterator<Item = I, IntoIter: ExactSizeIterator + Send>,
        nanoseconds: f64,
        task: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>>
    where
        T: Send,
    {
        let items = items.into_iter();
        let count = items.len();
        let large = count as f64 * nanoseconds >= SMALL_JOB;
        if count < 2 || !large || self.busy.load(Relaxed) || self.pool().is_none() {
            let checked =
                |item| if large { self.check().and_then(|()| task(item)) } else { task(item) };
            return items.map(checked).collect();
        }
        let results: Vec<_> = (0..count).map(|_| Mutex::new(None)).collect();
        let queue = Mutex::new(items.zip(&results));
        let interruption = self.share(count, &|| {
            let Some((item, slot)) = queue.lock().ok().and_then(|mut queue| queue.next()) else {
                return false;
            };
            let result = self.check().and_then(|()| task(item));
            self.cancelled.fetch_or(result.is_err(), Relaxed);
            *slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
            !self.cancelled.load(Relaxed)
        });
        interruption?;
        let finished = results.into_iter().filter_map(|slot| slot.into_inner().ok().flatten());
        finished.filter(|result| !matches!(result, Err(Error::Cancelled))).collect()
    }

    /// [`Self::map`] for tasks without a result.
    pub fn for_each<I>(
        &self,
        items: impl IntoIterator<Item = I, IntoIter: ExactSizeIterator + Send>,
        nanoseconds: f64,
        task: impl Fn(I) -> Result<()> + Sync,
    ) -> Result<()> {
        self.map(items, nanoseconds, task).map(drop)
    }

    /// [`Self::map`] that reports the items done, in place of the tasks' own progress.
    pub fn map_reporting<I, T: Send>(
        &self,
        items: impl IntoIterator<Item = I, IntoIter: ExactSizeIterator + Send>,
        nanoseconds: f64,
        task: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let items = items.into_iter();
        let (total, done) = (items.len(), AtomicUsize::new(0));
        let show = |done| {
            self.monitor_here().map_or(Ok(()), |monitor| monitor.report(done, total, f64::NAN))
        };
        self.muted.store(true, Relaxed);
        let results = self.map(items, nanoseconds, |item| {
            let result = task(item)?;
            show(done.fetch_add(1, Relaxed) + 1)?;
            Ok(result)
        });
        self.muted.store(false, Relaxed);
        results.and_then(|results| show(total).map(|()| results))
    }

    /// Repeats `step` on up to `count` threads, this one included, until it returns false.
    fn share(&self, count: usize, step: &(dyn Fn() -> bool + Sync)) -> Result<()> {
        let pool = self.pool().expect("only called with a pool");
        let mut interruption = Ok(());
        self.busy.store(true, Relaxed);
        pool.in_place_scope(|scope| {
            let (alive, all_gone) = channel::<()>();
            for _ in 0..pool.current_num_threads().min(count - 1) {
                let alive = alive.clone();
                scope.spawn(move |_| {
                    while step() {}
                    drop(alive);
                });
            }
            drop(alive);
            while step() {}
            // Only this thread can see Ctrl-C, so it keeps looking while the others finish.
            while all_gone.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if let Err(error @ Error::Caller(_)) = self.check() {
                    self.cancelled.store(true, Relaxed);
                    interruption = Err(error);
                }
            }
        });
        self.busy.store(false, Relaxed);
        self.cancelled.store(false, Relaxed);
        interruption
    }

    /// The threads beside the caller's, if any are allowed and the system grants them.
    fn pool(&self) -> Option<&ThreadPool> {
        let build = || {
            let helpers = NonZero::new(self.threads() - 1)?;
            ThreadPoolBuilder::new().num_threads(helpers.get()).build().ok()
        };
        self.pool.get_or_init(build).as_ref()
    }

    fn monitor_here(&self) -> Option<&dyn Monitor> {
        self.monitor.filter(|_| thread::current().id() == self.caller)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::invalid;

    #[test]
    fn results_come_in_order_also_from_nested_jobs() {
        let runtime = Runtime::new(Some(4), None).unwrap();
        let inner = |i: usize| Ok(runtime.map(0..3, 1e6, |j| Ok(i + j))?[2]);
        assert_eq!(runtime.map(0..100, 1e6, inner).unwrap(), (2..102).collect::<Vec<_>>());
    }

    #[test]
    fn a_failed_task_gives_its_own_error() {
        let runtime = Runtime::new(Some(4), None).unwrap();
        let task = |i| if i == 50 { Err(invalid!("fifty")) } else { Ok(()) };
        assert_eq!(runtime.for_each(0..100, 1e6, task).unwrap_err().to_string(), "fifty");
        assert!(runtime.for_each(0..10, 1e6, task).is_ok());
    }

    #[test]
    fn the_monitor_stops_tasks_on_every_thread() {
        struct Impatient;
        impl Monitor for Impatient {
            fn poll(&self) -> Result<()> {
                Err(Error::Caller("stop".into()))
            }
            fn report(&self, _: usize, _: usize, _: f64) -> Result<()> {
                Ok(())
            }
        }
        let runtime = Runtime::new(Some(3), Some(&Impatient)).unwrap();
        let endless = |_| loop {
            runtime.check()?;
        };
        assert_eq!(runtime.for_each(0..3, 1e9, endless).unwrap_err().to_string(), "stop");
    }
}
