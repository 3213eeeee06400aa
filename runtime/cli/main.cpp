#include "runtime/cli/backups.hpp"
#include "runtime/cli/manual_subcommand.hpp"
#include "runtime/cli/subcommands.hpp"
#include "runtime/cli/wiring.hpp"

#include <CLI/CLI.hpp>

namespace troupe {
namespace {

/// Parses the arguments, and runs the subcommand that they name.
class command_line {
public:
  command_line() {
    app_.set_version_flag("--version", "troupe " TROUPE_VERSION);
    app_.require_subcommand(1);
    for (const auto& [name, setting] : {std::pair{"TROUPE_CONNECT", &connection_.address},
                                        {"TROUPE_TOKEN", &connection_.token},
                                        {"TROUPE_CA", &connection_.ca}})
      if (const char* given = std::getenv(name); given != nullptr && *given != '\0')
        *setting = given;
    add_servers();
    add_clients();
    add_bulk_clients();
    add_backups();
    add("manual", "Print the man page, or a shell's completion script", [this] { return run_manual(app_, subject_); })
        .add_option("FORMAT", subject_)
        ->check(CLI::IsMember({"man", "bash", "zsh"}))
        ->required();
  }

  int run(int count, char** arguments) {
    const std::string_view first = count > 1 ? arguments[1] : "help";
    if (first == "help") {
      fmt::print(count > 1 ? stdout : stderr, "{}", app_.help());
      return count > 1 ? 0 : static_cast<int>(exit_status::bad_usage);
    }
    if (!first.starts_with('-') && std::find(names_.begin(), names_.end(), first) == names_.end())
      throw bad_usage{unknown("subcommand", first, names_)};
    try {
      app_.parse(count, arguments);
    } catch (const CLI::ParseError& problem) {
      return app_.exit(problem) == 0 ? 0 : static_cast<int>(exit_status::bad_usage);
    }
    return static_cast<int>(chosen_());
  }

private:
  CLI::App& add(const char* name, const std::string& help, const std::function<exit_status()>& action) {
    names_.emplace_back(name);
    return *app_.add_subcommand(name, help)->callback([this, action] { chosen_ = action; });
  }

  CLI::App& add_client(const char* name, const std::string& help, const std::function<exit_status()>& action) {
    CLI::App& added = add(name, help, action);
    added.add_option("--connect", connection_.address,
                     "A node as HOST:PORT, or several as A,B. Default: TROUPE_CONNECT, or 127.0.0.1:7400");
    added.add_option("--token", connection_.token, "The service's token. Default: TROUPE_TOKEN");
    added.add_option("--ca", connection_.ca, "Use TLS, and trust this PEM file, or `system`. Default: TROUPE_CA");
    return added;
  }

  void add_servers() {
    add("demo", "Try three nodes and a simulated host, with made-up data", run_demo);

    CLI::App& node = add("node", "Run a node", [this] { return run_node(node_); });
    node.add_option("--config,FILE", node_.file,
                    "The cluster file. Without one: 127.0.0.1:7400, with data in ./troupe-data");
    node.add_option("--name", node_.name, "Which of the file's nodes this is");
    node.add_option("--recover", node_.survivors,
                    "After losing a majority for good: go on with these nodes only, as A,B")
        ->delimiter(',')
        ->allow_extra_args(false);
    node.add_flag("--accept-loss", node_.accepts_loss,
                  "With --recover: even if some shards have no copy on those nodes");

    node.add_option("--log", node_.log, "The form of the log's lines")
        ->check(CLI::IsMember({"text", "json"}))
        ->capture_default_str();

    CLI::App& certs = add("certs", "Make an authority, and a certificate for each node of a file",
                          [this] { return run_certs(certs_); });
    certs.add_option("FILE", certs_.file, "The cluster file, whose cluster.tls says where they go")->required();
    certs.add_option("--host", certs_.hosts, "More names or addresses that clients use, as A,B")
        ->delimiter(',')
        ->allow_extra_args(false);
    certs.add_option("--days", certs_.days, "How long they are valid")
        ->check(CLI::Range(1, 3650))
        ->capture_default_str();
    certs.add_flag("--renew", certs_.renews,
                   "Replace the nodes' certificates. Running nodes take them up by themselves");

    add("check", "Validate a cluster file", [this] { return run_check(apply_.file); })
        .add_option("FILE", apply_.file)
        ->required();

    CLI::App& host = add("host", "Run a simulated reservation host", [this] { return run_host(host_); });
    host.add_option("--listen", host_.address, "Where, as HOST:PORT")->capture_default_str();
    host.add_option("--driver", host_.driver, "Its protocol")
        ->check(CLI::IsMember({"line", "eterm"}))
        ->capture_default_str();
    host.add_option("--sign-in", host_.sign_in, "For eterm: the NUMBER/PASSWORD that an operator must sign in with");
    host.add_option("--second-login", host_.second_login, "For eterm: what to do when an account is logged in already")
        ->check(CLI::IsMember({"evict", "refuse"}))
        ->capture_default_str();
    host.add_option("--password", host_.password, "Every terminal's password")->capture_default_str();
    host.add_option("--quota", host_.per_second, "Commands a second past which a terminal is disabled, or 0 for any")
        ->check(CLI::NonNegativeNumber)
        ->capture_default_str();
  }

  void add_clients() {
    CLI::App& apply = add_client("apply", "Make a running cluster's definitions those of a file",
                                 [this] { return run_apply(connection_, apply_); });
    apply.add_option("FILE", apply_.file)->required();
    apply.add_flag("--dry-run", apply_.dry_run, "Only list the changes");
    apply.add_flag("--delete", apply_.may_delete, "Make changes that delete data without asking");

    add_client("shell", "Inspect actors and run commands", [this] { return run_shell(connection_, words_); })
        .add_option("-c", words_, "Run this line and leave. It may be given again")
        ->allow_extra_args(false);

    CLI::App& call = add_client("call", "Run one command, and print its result as JSON",
                                [this] { return run_call(connection_, subject_, json_); });
    call.add_option("METHOD", subject_, "Such as profile.get")->required();
    call.add_option("JSON", json_, "Its fields as a JSON object, or - to read them from standard input");

    CLI::App& trial = *add_client("pipeline", "Try a pipeline", [this] { return run_trial(connection_, trial_); })
                           .require_subcommand(1)
                           ->add_subcommand("test", "Show a sample going through each stage, and store nothing")
                           ->fallthrough();
    trial.add_option("--pipeline", trial_.pipeline, "Its name")->required();
    trial.add_option("FILE", trial_.file, "The sample, or - for standard input")->required();
    trial.add_option("--config", trial_.config, "Use this cluster file, and no running cluster");
    trial.add_option("--records", trial_.records, "How many to show")
        ->check(CLI::Range(1, 1000))
        ->capture_default_str();
  }

  void add_bulk_clients() {
    CLI::App& import = add_client("import", "Load events through a pipeline, or a warehouse's daily figures", [this] {
      return import_.features.empty() ? run_import(connection_, import_) : run_batch_import(connection_, import_);
    });
    CLI::Option* pipeline = import.add_option("--pipeline", import_.pipeline, "A pipeline of the cluster");
    CLI::Option* feature =
        import.add_option("--feature", import_.features, "Instead: load batch rows for these features, as A,B")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->excludes(pipeline);
    import.add_option("FILE", import_.files, "Plain, gzip or zstd, or - for standard input")->required();
    import.add_flag("--rewards", import_.pays_rewards, "Test rules on these events or rows too");
    import
        .add_flag("--follow", import_.follows, "Go on reading the file as it grows and is rotated. Its events are live")
        ->needs(pipeline);
    import.add_option("--format", import_.format, "That of batch rows. Default: jsonl if the name says so, or csv")
        ->check(CLI::IsMember({"csv", "jsonl"}))
        ->needs(feature);
    import
        .add_option("--decimal", import_.decimal,
                    "The decimal mark of batch rows, where a number could be read two ways")
        ->check(CLI::IsMember({".", ","}))
        ->needs(feature);

    CLI::App& backfill = add_client("backfill", "Give stored events attrs, by a pipeline's transforms",
                                    [this] { return run_backfill(connection_, backfill_); });
    backfill.add_option("--pipeline", backfill_.pipeline, "A pipeline of the cluster")->required();
    backfill.add_option("--attrs", backfill_.attrs, "The attrs to set, as A,B")->delimiter(',')->required();
    backfill.add_option("--action", backfill_.actions, "Only events with these actions, as A,B")->delimiter(',');
    backfill.add_option("--where", backfill_.where, "Only events that pass these tests, as a JSON object");
    backfill.add_option("--from", backfill_.from, "Only events at or after this time");
    backfill.add_option("--to", backfill_.to, "Only events at or before this time");
    backfill.add_flag("--restart", backfill_.restarts,
                      "Start from the beginning, though an earlier run did not finish");

    CLI::App& rows =
        add_client("export", "Print users' features, a row each", [this] { return run_export(connection_, export_); });
    rows.add_option("--format", export_.format, "CSV, or JSON lines")
        ->check(CLI::IsMember({"csv", "jsonl"}))
        ->capture_default_str();
    rows.add_option("--features", export_.features, "Only these, as A,B. Default: all")->delimiter(',');
    CLI::Option* moments =
        rows.add_option("--moments", export_.moments,
                        "A CSV file with columns user and time: give each row its features as of that time");
    rows.add_option("--decimal", export_.decimal, "Its decimal mark, where a number could be read two ways")
        ->check(CLI::IsMember({".", ","}))
        ->needs(moments);
    rows.add_option("--when", export_.when, "Only users whose features pass these tests, as a JSON object")
        ->excludes(moments);
    rows.add_option("--since", export_.since, "Only users who have changed since this time")->excludes(moments);
    rows.add_option("--sample", export_.sample, "Only this share of the users, such as 0.1")->excludes(moments);
    rows.add_option("--at", export_.at, "The moment to answer for. Default: now")->excludes(moments);
  }

  void add_backups() {
    add_client("backup", "Save a running cluster to a file", [this] { return run_backup(connection_, subject_); })
        .add_option("FILE", subject_)
        ->required();

    CLI::App& restore = add("restore", "Fill one node's empty data folder from a backup",
                            [this] { return run_restore(subject_, node_); });
    restore.add_option("BACKUP", subject_)->required()->check(CLI::ExistingFile);
    restore.add_option("--config", node_.file, "The cluster file. Without one: the folder ./troupe-data");
    restore.add_option("--name", node_.name, "Which of the file's nodes to fill");

    CLI::App& verify = add("verify", "Check a stopped node's data folder, or a backup",
                           [this] { return run_verify(subject_, node_.file); });
    verify.add_option("PATH", subject_)->required()->check(CLI::ExistingPath);
    verify.add_option("--config", node_.file, "A cluster file, whose secret must then decrypt the catalog");
  }

  CLI::App app_{"troupe: terminal pools and live user profiles, as durable actors", "troupe"};
  std::vector<std::string_view> names_;
  std::function<exit_status()> chosen_;
  connection_options connection_;
  host_options host_;
  apply_options apply_;
  node_options node_;
  certs_options certs_;
  import_options import_;
  backfill_options backfill_;
  export_options export_;
  trial_options trial_;
  std::string subject_;
  std::string json_;
  std::vector<std::string> words_;
};

} // namespace
} // namespace troupe

int main(int count, char** arguments) {
  using troupe::exit_status;
  try {
    troupe::register_kinds(troupe::all_kinds());
    return troupe::command_line{}.run(count, arguments);
  } catch (const std::exception& problem) {
    std::fflush(stdout);
    std::fprintf(stderr, "troupe: %s\n", problem.what());
    const bool is_usage = dynamic_cast<const troupe::bad_usage*>(&problem) != nullptr;
    return static_cast<int>(is_usage ? exit_status::bad_usage : exit_status::failed);
  }
}
