#pragma once

#include "runtime/store/posting_runs.hpp"
#include "schemas/placement.hpp"

namespace troupe {

/// Finds a node's entities by their terms. It may name some that no longer have one, and never misses any.
/// It is fed from journal items, and written with each checkpoint. Where it is not whole, as in a shard that
/// was copied here, it is made again from the entities. Safe from any thread.
class term_index {
public:
  using posting_visitor = absl::FunctionRef<void(posting)>;
  struct sources {
    database& snapshots;
    snapshot_writer& writer; ///< It must end before the index does.
    /// Gives the postings of a shard's entities as they are now. May throw.
    std::function<void(shard_id, posting_visitor)> read_shard;
    /// How long a posting that no longer holds may stay.
    duration purge_after = 6h;
  };

  static constexpr std::size_t section_count = 16;
  static std::size_t section_of(shard_id shard) { return index_of(shard) * section_count / shard_count; }
  static std::uint32_t hash(kind_id kind, std::string_view term) {
    return static_cast<std::uint32_t>(hash_of(term, static_cast<std::uint64_t>(kind)));
  }

  explicit term_index(sources given);
  ~term_index() { stop(); }
  /// Call it before any snapshot is written.
  void start();
  void stop();

  void add(shard_id shard, posting added);
  void note_stale(shard_id shard);
  /// If no entry holds for longer than this, it purges that often, so that the stale ones stay in proportion.
  void set_longest_life(duration life) { longest_life_ = life; }
  /// The shard gains entities that it has not seen. Returns a key to delete no later than they are written.
  std::string invalidate(shard_id shard);
  /// Runs `then` once all that has been added is synced. One at a time.
  void flush(std::function<void()> then);
  /// Returns false if the section is not whole, so that it must be read through instead.
  bool find(std::size_t section, std::uint32_t term, absl::FunctionRef<void(std::string_view key)> visit);

private:
  /// Postings in the order in which they came.
  struct buffer {
    void add(posting added);
    void find(std::uint32_t term, absl::FunctionRef<void(std::string_view)> visit) const;
    snapshot_batch pack_as(std::string run) const;

    std::vector<std::pair<std::uint32_t, std::uint32_t>> entries; ///< A term, and where its key is.
    packer keys;
    bool makes_stale = false;
  };
  struct section {
    std::mutex mutex; ///< Guards the rest.
    buffer filling;
    std::shared_ptr<const buffer> writing;
    bool is_whole = false;
    std::optional<moment> stale_since;
    std::uint64_t invalidations = 0;
    instant rebuild_after;
  };
  struct rebuilding {
    std::size_t section;
    std::uint64_t invalidations;
    std::uint64_t first_run;
    std::size_t shards_read = 0;
    buffer found = {};
    std::optional<moment> stale_since = {}; ///< For what has happened since it began.
  };

  void run();
  void submit(snapshot_batch batch);
  /// Both return false if it is stopping.
  bool await_writes();
  bool write_buffers();
  void begin_work(std::size_t index);
  void work_some();
  void rebuild_some();
  void finish_rebuilding();
  void distrust(std::size_t index, duration pause);

  sources from_;
  std::atomic<duration> longest_life_ = duration::max();
  std::array<section, section_count> sections_;
  std::mutex mutex_; ///< Guards the next three.
  std::function<void()> on_flushed_;
  bool stopping_ = false;
  std::size_t unwritten_ = 0;
  std::condition_variable changed_;

  /// For its own thread.
  std::uint64_t next_run_ = 0;
  std::size_t working_on_ = 0;
  std::optional<posting_runs::merge> merge_;
  std::optional<rebuilding> rebuilding_;
  std::thread thread_;
};

} // namespace troupe
