#include "actors/note/note.hpp"

namespace troupe {
namespace {

constexpr kind_id note_kind_id{8};

/// Stored by number.
enum class note_item : std::uint8_t {
  replace, ///< Then the version to replace, a nonce, and the content.
  raise,   ///< Then a map.
};

void raise_all(note& held, value marks) {
  for (const auto [name, mark] : marks.members()) {
    std::int64_t& own = held.marks.try_emplace(std::string{name.text()}, mark.integer()).first->second;
    own = std::max(own, mark.integer());
  }
}

note take_note(sequence& saved) {
  note made{saved.take().natural(), std::string{saved.take().text()}};
  raise_all(made, saved.take());
  return made;
}

class note_keeper final : public entity {
public:
  void restore(std::string_view state) override {
    sequence saved{state};
    held_ = take_note(saved);
    nonce_ = saved.take().natural();
  }

  verdict apply(context& /*host*/, std::string_view item) override {
    sequence in{item};
    if (enum_of<note_item>(in.take()) == note_item::raise) {
      raise_all(held_, in.take());
      return verdict::applied;
    }
    const std::uint64_t version = in.take().natural();
    const std::uint64_t nonce = in.take().natural();
    if (version != held_.version)
      return nonce == nonce_ ? verdict::repeated : verdict::conflict;
    ++held_.version;
    nonce_ = nonce;
    held_.content = in.take().text();
    return verdict::applied;
  }

  void save(context& /*host*/, snapshot& out) override { out.state.put_all(raw{packed()}, nonce_); }
  void attend(context& /*host*/) override {}
  void handle(context& /*host*/, value /*message*/, reply& done) override { done(packed()); }
  std::size_t memory() const override { return sizeof *this + held_.content.size() + held_.marks.size() * 100; }
  std::string inspect(context& /*host*/) override {
    return pack_map("version", held_.version, "bytes", held_.content.size(), "marks", held_.marks.size());
  }

private:
  std::string packed() const {
    packer out;
    out.put_all(held_.version, blob{held_.content}).map(held_.marks.size());
    for (const auto& [name, mark] : held_.marks)
      out.put_all(name, mark);
    return out.take();
  }

  note held_;
  std::uint64_t nonce_ = 0; ///< Of the last replacement.
};

void write_note(front& node, std::string_view key, std::string_view item, reply done) {
  write_batch batch;
  batch.add(note_kind_id, key, item);
  node.write(std::move(batch), [done = std::move(done)](const result<std::vector<verdict>>& outcome) mutable {
    if (outcome && outcome->front() == verdict::conflict)
      return done(error{error_code::busy, "the same job is being done elsewhere"});
    outcome ? done.acknowledge() : done(outcome.error());
  });
}

} // namespace

kind note_kind() {
  return {.id = note_kind_id, .name = "note", .make = [] {
            return std::unique_ptr<entity>{std::make_unique<note_keeper>()};
          }};
}

void read_note(front& node, std::string key, absl::AnyInvocable<void(result<note>)> then) {
  node.ask({note_kind_id, std::move(key)}, pack_list(), reply{[then = std::move(then)](const answer& packed) mutable {
             if (!packed)
               return then(packed.error());
             sequence in{*packed};
             then(take_note(in));
           }});
}

void replace_note(front& node, std::string_view key, std::uint64_t version, std::string_view content, reply done) {
  write_note(node, key, pack(note_item::replace, version, node.random(), blob{content}), std::move(done));
}

void raise_marks(front& node, std::string_view key, std::string_view marks, reply done) {
  write_note(node, key, pack(note_item::raise, raw{marks}), std::move(done));
}

} // namespace troupe
