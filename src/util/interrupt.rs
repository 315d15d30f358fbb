//! Defers SIGINT and SIGTERM while a command has a partial output, so that it can clean up.

use std::sync::{
    Arc, LazyLock, Mutex, PoisonError,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use anyhow::{Result, ensure};
use signal_hook::{consts, flag, low_level};

/// The number of the last signal received, or 0.
static PENDING_SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static IS_UNGUARDED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));
static GUARD_COUNT: Mutex<usize> = Mutex::new(0);

/// Enables [`SignalGuard`]. While no guard exists, the signals still terminate the process at once.
pub fn install_handlers() -> Result<()> {
    for signal in [consts::SIGINT, consts::SIGTERM] {
        flag::register_usize(signal, PENDING_SIGNAL.clone(), signal as usize)?;
        flag::register_conditional_default(signal, IS_UNGUARDED.clone())?;
    }
    Ok(())
}

pub fn is_signal_pending() -> bool {
    PENDING_SIGNAL.load(SeqCst) != 0
}

/// Fails if a signal is pending. Every long loop that runs under a guard must call this.
pub fn check_interrupt() -> Result<()> {
    ensure!(!is_signal_pending(), "interrupted");
    Ok(())
}

/// Defers both signals. When the last guard is dropped, a pending signal terminates the process.
pub struct SignalGuard(());

impl SignalGuard {
    pub fn acquire() -> Self {
        update_guard_count(1);
        Self(())
    }
}

impl Drop for SignalGuard {
    fn drop(&mut self) {
        update_guard_count(-1);
    }
}

fn update_guard_count(change: isize) {
    let mut count = GUARD_COUNT.lock().unwrap_or_else(PoisonError::into_inner);
    *count = count.saturating_add_signed(change);
    let was_unguarded = IS_UNGUARDED.swap(*count == 0, SeqCst);
    if (was_unguarded || *count == 0) && is_signal_pending() {
        let _ = low_level::emulate_default_handler(PENDING_SIGNAL.load(SeqCst) as i32);
    }
}
