#include "runtime/cli/signals.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

namespace troupe {
namespace {

constexpr std::array stop_signals{SIGINT, SIGTERM, SIGHUP};
std::atomic<bool> interrupted{false};
std::atomic<bool> quitting{false};

sigset_t stop_set() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGURG);
  for (const int number : stop_signals)
    sigaddset(&set, number);
  return set;
}

void handle(int number, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  sigaction(number, &action, nullptr);
}

} // namespace

void hold_stop_signals() {
  const sigset_t set = stop_set();
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  // A closed log pipe or a limit on file size is an error to report, not a reason to die.
  handle(SIGPIPE, SIG_IGN);
  handle(SIGXFSZ, SIG_IGN);
  // Each client and each terminal takes a descriptor.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

bool wait_for_stop_signal() {
  const sigset_t set = stop_set();
  int number = 0;
  sigwait(&set, &number);
  return number != SIGURG;
}

void wake_signal_waiter() { kill(getpid(), SIGURG); }

void let_signals_interrupt() {
  for (const int number : stop_signals)
    handle(number, [](int received) { (received == SIGINT ? interrupted : quitting) = true; });
  const sigset_t set = stop_set();
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

bool take_interrupt() { return interrupted.exchange(false); }
bool told_to_quit() { return quitting; }

} // namespace troupe
