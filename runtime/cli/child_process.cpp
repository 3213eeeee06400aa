#include "runtime/cli/child_process.hpp"

#include "runtime/net/waiting.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <random>
#include <thread>

namespace troupe {

std::string read_file(const std::filesystem::path& file) {
  std::ifstream in{file, std::ios::binary};
  return {std::istreambuf_iterator<char>{in}, {}};
}

void write_file(const std::filesystem::path& file, std::string_view content) {
  std::ofstream{file, std::ios::binary} << content;
}

void wait_until(std::string_view what, const std::function<bool()>& condition) {
  if (wait_while(60s, [&] { return !condition(); }))
    throw std::runtime_error{fmt::format("waited in vain for {}", what)};
}

std::uint16_t free_port() {
  static unsigned next = std::random_device{}();
  while (true) {
    const auto port = static_cast<std::uint16_t>(10'000 + next++ % 10'000);
    const descriptor probe{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    const sockaddr_in local{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    if (bind(probe.get(), reinterpret_cast<const sockaddr*>(&local), sizeof local) == 0)
      return port;
  }
}

process::process(const std::vector<std::string>& command, std::string_view input) {
  write_file(folder_.path() / "in", input);
  std::vector<descriptor> streams;
  for (const char* name : {"in", "out", "err"})
    streams.emplace_back(open((folder_.path() / name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command)
    words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  id_ = fork();
  if (id_ < 0)
    throw std::runtime_error{"cannot start a process: " + system_problem()};
  if (id_ > 0)
    return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setpgid(0, 0); // Ctrl-C at the keyboard is not for it.
  for (std::size_t number = 0; number < streams.size(); ++number)
    dup2(streams[number].get(), static_cast<int>(number));
  close_range(3, ~0U, 0);
  execvp(words[0], words.data());
  _exit(127);
}

process::~process() {
  signal(SIGKILL);
  reap(0);
}

void process::signal(int number) const {
  if (status_)
    return;
  kill(id_, number);
  // Its other threads run on until one of them has taken the signal.
  if (siginfo_t changed{}; number == SIGSTOP)
    waitid(P_PID, static_cast<id_t>(id_), &changed, WSTOPPED | WEXITED | WNOWAIT);
}

void process::reap(int options) {
  if (int raw = 0; !status_ && waitpid(id_, &raw, options) == id_)
    status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
}

bool process::is_running() {
  reap(WNOHANG);
  return !status_;
}

int process::wait() {
  wait_until("a process to end", [&] { return !is_running(); });
  return status_.value_or(-1);
}

} // namespace troupe
