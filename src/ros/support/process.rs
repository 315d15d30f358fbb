//! Signal handling and process exit.

use std::{
    io,
    os::unix::process::{CommandExt, parent_id},
    process::{Child, Command},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

/// Runs `future` to completion, without waiting for the blocking tasks that it spawned.
pub fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(future);
    runtime.shutdown_background();
    result
}

/// Completes on SIGINT or SIGTERM. The handlers are installed by this call, not on first poll.
pub fn wait_for_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Runs `task` with a stop flag that is set on SIGINT or SIGTERM, for a graceful shutdown.
pub fn run_interruptible(
    task: impl FnOnce(&AtomicBool) -> Result<()> + Send + 'static,
) -> Result<()> {
    block_on(async {
        let (interrupted, stop) = (wait_for_signal()?, Arc::new(AtomicBool::new(false)));
        let flag = stop.clone();
        tokio::spawn(async move {
            interrupted.await;
            flag.store(true, Ordering::Relaxed);
        });
        tokio::task::spawn_blocking(move || task(&stop)).await?
    })
}

/// Spawns a child that the kernel kills when the calling thread ends, even by SIGKILL. It has its
/// own process group, so that Ctrl-C reaches only this process.
pub fn spawn_dependent_child(command: &mut Command) -> io::Result<Child> {
    let process_id = std::process::id();
    // SAFETY: the closure makes only async-signal-safe system calls, and does not allocate.
    unsafe {
        command.pre_exec(move || {
            if libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) != 0 {
                return Err(io::Error::last_os_error());
            }
            // The parent may have died before the call above.
            if parent_id() == process_id { Ok(()) } else { Err(io::ErrorKind::NotFound.into()) }
        });
    }
    command.process_group(0).spawn()
}

/// Sends SIGINT to `child` if it is still running, and waits for it to exit.
pub fn interrupt_child(child: &mut Child) {
    if let Ok(None) = child.try_wait() {
        // SAFETY: the child has not been reaped, so the PID still refers to it.
        unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
        let _ = child.wait();
    }
}

/// Exits a node's process: with status 0, or on error with status 1 after logging it.
pub fn exit_process(result: Result<()>) -> ! {
    if let Err(error) = &result {
        match log::max_level() {
            log::LevelFilter::Off => eprintln!("error: {error:#}"),
            _ => log::error!("{error:#}"),
        }
    }
    // SAFETY: always safe to call; the node is already destroyed. `_exit` skips libtorch's static
    // destructors, which must not run while a download or model load is still in progress.
    unsafe { libc::_exit(result.is_err().into()) }
}
