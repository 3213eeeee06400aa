#include "runtime/cli/backup_file.hpp"
#include "runtime/cli/backups.hpp"
#include "runtime/cli/scratch_folder.hpp"
#include "runtime/cli/wiring.hpp"
#include "runtime/shard/cut.hpp"
#include "runtime/store/journal.hpp"
#include "schemas/digest.hpp"

#include <sys/resource.h>
#include <sys/wait.h>

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view catalog_unread = "the catalog was not decrypted, which needs --config";

/// The secrets of `--config`. Without it, a catalog that needs one is only checksummed.
using given_secrets = std::optional<secrets>;

/// What is said of one file.
class report {
public:
  explicit report(const fs::path& file) : name_{printable(file.string())} {}

  void say(std::string_view line) const {
    fmt::print("{}: {}\n", name_, line);
    std::fflush(stdout);
  }
  /// Only the first problem of each subject is shown.
  void add(const std::string& subject, std::string_view problem) {
    if (damaged_.insert(subject).second)
      say(subject.empty() ? std::string{problem} : fmt::format("{}: {}", subject, problem));
  }
  /// Adds what `check` throws.
  void guard(absl::FunctionRef<std::string()> subject, absl::FunctionRef<void()> check) {
    try {
      check();
    } catch (const std::exception& problem) {
      add(subject(), problem.what());
    }
  }
  bool is_sound() const { return damaged_.empty(); }

private:
  std::string name_;
  std::set<std::string> damaged_;
};

std::string whole_file() { return {}; }

std::string name_record(std::string_view key) { return "record " + in_hex(key.substr(0, 32)); }

/// Each record is looked up too, since a scan passes by the pages that lead to it.
void check_records(const database& store, report& found, absl::FunctionRef<std::string(std::string_view)> name_of) {
  const database::view stored{store};
  std::size_t count = 0;
  stored.scan({}, database::first_key, [&](std::string_view key, std::string_view) {
    found.guard([&] { return name_of(key); },
                [&] {
                  if (!stored.get(key))
                    throw damage{"it is out of its place"};
                });
    return ++count <= store.record_count();
  });
  if (count != store.record_count())
    found.add({}, fmt::format("it should have {} records, and {} were found", store.record_count(), count));
}

void check_catalog(database& store, report& found, const given_secrets& known) {
  check_records(store, found, name_record);
  const auto lock = found.is_sound() ? catalog_file::lock_in(store) : std::nullopt;
  const auto key = !lock ? std::nullopt : known ? cipher::require(*lock, *known, "it") : cipher::unlock(*lock, {});
  if (key)
    catalog_file::read(store, key);
  else if (lock)
    found.say(catalog_unread);
  found.say(fmt::format("records {}", store.record_count()));
}

void check_journal(database& store, report& found) {
  check_records(store, found, name_record);
  std::size_t items = 0;
  if (found.is_sound())
    journal{store}.recover([&](std::string record) { items += journal_record{std::move(record)}.items().size(); });
  found.say(fmt::format("records {}, items to replay {}", store.record_count(), items));
}

/// Names the entity that a key of the snapshots is of, if there is one.
std::string name_snapshot(const std::vector<kind>& kinds, std::string_view key) {
  const auto area = static_cast<snapshot_area>(key.size() > 4 ? key[0] : 0);
  const bool is_part = area == snapshot_area::part && key.size() > 6;
  if (!is_part && area != snapshot_area::head && area != snapshot_area::alarm && area != snapshot_area::parked)
    return name_record(key);
  const auto its = std::ranges::find(kinds, kind_in(key), &kind::id);
  if (its == kinds.end() || (!is_part && is_traced(key)))
    return name_record(key);
  return fmt::format("{} {}", its->name,
                     in_quotes(is_part ? key.substr(6, detail::big_endian<std::uint16_t>(&key[4])) : key.substr(4)));
}

void check_entity(cut& source, shard_id shard, std::string key) {
  source.portions = {{portion{shard, std::vector{std::move(key)}}, {}}};
  const cut_view::limits limits;
  cut_view{source, 0, limits}.each(
      {}, [](std::string_view, stamp) { return true; },
      [](entity& logic, context& host) {
        logic.each_term(host, [](std::string_view) {});
        return true;
      });
}

void check_snapshots(database& store, report& found) {
  const std::vector<kind> kinds = all_kinds();
  const auto name_of = [&](std::string_view key) { return name_snapshot(kinds, key); };
  check_records(store, found, name_of);
  std::string summary = fmt::format("records {}", store.record_count());
  for (const kind& each : kinds) {
    cut source{each, std::make_shared<const definitions>(), database::view{store}, {}, true};
    std::size_t count = 0;
    for (std::size_t index = 0; index < shard_count; ++index)
      source.stored.scan(snapshot_key(snapshot_area::head, shard_at(index), {each.id, {}}), {},
                         [&](std::string_view key, std::string_view) {
                           if (is_traced(key))
                             return false;
                           found.guard([&] { return name_of(key); },
                                       [&] { check_entity(source, shard_at(index), address_in(key).key); });
                           return ++count <= store.record_count();
                         });
    summary += count == 0 ? "" : fmt::format(", {}s {}", each.name, count);
  }
  found.say(summary);
}

/// In a process of its own, since LMDB trusts its pages, and a damaged one can crash it.
bool is_sound_store(const fs::path& file, absl::FunctionRef<void(database&, report&)> check) {
  report found{file};
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    found.guard(whole_file, [&] {
      database store{file, database::access::read_only};
      check(store, found);
    });
    _exit(found.is_sound() ? 0 : 1);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child)
    refuse(error_code::unavailable, "cannot start the check: {}", system_problem());
  if (WIFSIGNALED(status))
    found.say(fmt::format("its pages cannot be followed: the check ended with signal {}", WTERMSIG(status)));
  return status == 0;
}

bool is_sound_folder(const fs::path& path, const given_secrets& known) {
  const descriptor held = data_folder::hold(path);
  const std::array verdicts{is_sound_store(path / data_folder::catalog_name,
                                           [&](database& store, report& found) { check_catalog(store, found, known); }),
                            is_sound_store(path / data_folder::journal_name, check_journal),
                            is_sound_store(path / data_folder::snapshots_name, check_snapshots)};
  return std::ranges::all_of(verdicts, std::identity{});
}

bool is_sound_backup(const fs::path& file, const given_secrets& known) {
  backup_reader source{file};
  report found{file};
  found.say("begun at " + calendar{}.format(source.begun()));
  if (known || source.is_readable_with({}))
    found.say(fmt::format("definitions {}", source.state(known.value_or(secrets{})).catalog->size()));
  else
    found.say(catalog_unread);
  const scratch_folder scratch;
  database snapshots{scratch.path() / data_folder::snapshots_name};
  source.unpack_into(snapshots);
  check_snapshots(snapshots, found);
  return found.is_sound();
}

} // namespace

exit_status run_verify(const std::string& path, const std::optional<std::string>& config) {
  given_secrets known;
  if (config) {
    const cluster_file settings = load_cluster_file(*config);
    known = {settings.secret, settings.old_secret};
  }
  const bool is_sound = fs::is_directory(path) ? is_sound_folder(path, known) : is_sound_backup(path, known);
  fmt::print("{} {}\n", printable(path), is_sound ? "is sound" : "fails the check");
  return is_sound ? exit_status::done : exit_status::failed;
}

} // namespace troupe
