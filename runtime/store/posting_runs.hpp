#pragma once

#include "runtime/store/snapshot_writer.hpp"
#include "schemas/packer.hpp"
#include "schemas/row_codec.hpp"

namespace troupe {

/// Says that an entity may have a term.
struct posting {
  auto operator<=>(const posting&) const = default;

  std::uint32_t term; ///< A hash.
  std::string_view key;
};

/// Sorted runs of postings in the snapshot store. A run is the keys with one prefix: a page for each, named
/// by its last posting. Any of its pages make a run too, so a merge can stop anywhere.
namespace posting_runs {

/// The runs of a section are merged level by level. A higher number is a later run.
std::string name(std::size_t section, unsigned level, std::uint64_t number);
unsigned level_of(std::string_view run);
std::uint64_t number_of(std::string_view run);

/// Both throw `damage`.
std::vector<std::string> list(const database::view& stored, std::size_t section);
void find(const database::view& stored, const std::string& run, std::uint32_t term,
          absl::FunctionRef<void(std::string_view key)> visit);

/// Packs postings, which must come in order, into pages.
class writer {
public:
  explicit writer(std::string run) : run_{std::move(run)} {}

  void add(posting next);
  std::size_t pages() const { return batch_.size(); }
  /// The pages since the last call.
  snapshot_batch take();

private:
  void end_page();

  std::string run_;
  snapshot_batch batch_;
  row_encoder page_;
  std::uint32_t last_term_ = 0;
  std::array<std::string, 2> keys_;
  std::size_t turn_ = 0;
};

class merge {
public:
  merge(const std::vector<std::string>& sources, std::string into);

  /// Some pages of the new run, and the deletion of those that they replace. It must be written before
  /// the next step. Empty at the end. Throws `damage`.
  snapshot_batch step(const database::view& stored);

private:
  struct source {
    std::string run;
    std::string page_key = {};
    std::vector<std::pair<std::uint32_t, std::string>> rest = {}; ///< The least is last.
  };

  static void load_next(const database::view& stored, source& from);

  std::vector<source> sources_;
  writer out_;
};

} // namespace posting_runs

} // namespace troupe
