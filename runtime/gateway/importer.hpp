#pragma once

#include "actors/gateway/event_maker.hpp"
#include "actors/gateway/occurrences.hpp"
#include "runtime/client/cluster_client.hpp"

namespace troupe {

/// What a reader needs to know of a pipeline.
struct pipeline_reading {
  /// Throws `not_found` if there is none of that name.
  static pipeline_reading fetch(cluster_client& client, const std::string& name);

  std::string name;
  parse_definition parse;
  std::string attrs; ///< Packed, for `open_records`.
  bool has_parse;
};

/// Sends the records of files to a node in batches, a few at a time, and keeps the score. What is
/// rejected goes to the pipeline's dead letters.
class importer final : private event_maker::receiver {
public:
  struct score {
    std::uint64_t rows = 0;
    std::uint64_t accepted = 0;
    std::uint64_t duplicates = 0;
    std::uint64_t rejected = 0;
    std::uint64_t filtered = 0;
    std::map<std::string, std::uint64_t> warnings;
  };
  struct settings {
    bool is_history;
    std::function<void(std::string_view line)> on_rejection;
    std::function<void()> on_batch = [] {};
  };

  /// The first two must outlive it.
  importer(cluster_client& client, const pipeline_reading& pipeline, settings given)
      : client_{client}, pipeline_{pipeline}, settings_{std::move(given)}, maker_{pipeline.parse} {}

  /// Returns why the bytes could not be read to their end, if they could not. These throw a refusal
  /// if the node fails.
  /// The first `known_rows` were imported before, and are only counted.
  std::optional<std::string> import(const std::string& file, byte_source& bytes, std::uint64_t known_rows = 0);
  /// Sends what it has, and waits for the answers.
  void flush();
  const score& so_far() const { return score_; }

private:
  struct batch {
    struct row {
      std::uint64_t line;
      std::size_t text_end;                         ///< In `texts`.
      std::optional<std::uint64_t> occurrence = {}; ///< The least that went into the ids of its events.
    };

    void clear();

    collector events;
    std::vector<row> rows;
    std::string texts;
    std::vector<std::size_t> origins; ///< The row of each event.
    std::vector<std::pair<std::size_t, std::string>> rejected;
  };

  std::string id_for(std::uint64_t content, std::size_t index) override;
  void take(std::string_view packed_event) override;
  void reject(std::string_view reason) override { filling_.rejected.emplace_back(filling_.rows.size() - 1, reason); }
  void skip() override { ++score_.filtered; }

  void submit();
  void send(batch full);
  void receive();
  void count(batch& sent, value counts);
  void send_dead_letters(const batch& sent);

  cluster_client& client_;
  const pipeline_reading& pipeline_;
  settings settings_;
  event_maker maker_;
  std::string file_;
  std::string preamble_;
  occurrences seen_;
  batch filling_;
  batch spare_; ///< An answered one, whose memory is used again.
  std::map<std::uint64_t, batch> open_;
  std::size_t open_letters_ = 0; ///< Requests, not letters.
  score score_;
  bool is_known_ = false; ///< The present row is.
};

} // namespace troupe
