#pragma once

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

namespace troupe {

/// Names this thread, and has it give way to those that serve callers, the more so the higher `niceness` is.
inline void become_background_thread(const char* name, int niceness) {
  pthread_setname_np(pthread_self(), name);
  setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()),
              getpriority(PRIO_PROCESS, static_cast<id_t>(getpid())) + niceness);
}

} // namespace troupe
