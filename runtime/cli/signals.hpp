#pragma once

namespace troupe {

/// Call before any thread starts. SIGINT, SIGTERM and SIGHUP then wait for one of the two below.
void hold_stop_signals();
/// Returns false if it was woken by `wake_signal_waiter`, which is safe from any thread.
bool wait_for_stop_signal();
void wake_signal_waiter();
/// Lets those signals interrupt this thread's blocking calls, and no more than that.
void let_signals_interrupt();

/// Whether Ctrl-C was pressed since the last call.
bool take_interrupt();
/// Whether SIGTERM or SIGHUP has come.
bool told_to_quit();

} // namespace troupe
