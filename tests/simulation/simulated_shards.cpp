#include "tests/simulation/simulated_shards.hpp"

#include "actors/terminal/kind.hpp"

namespace troupe::simulation {

/// Runs the terminal's actor, from when it is made until it is destroyed.
class simulated_shards::terminal_host final : public context {
public:
  terminal_host(simulated_shards& home, epoch opened) : home_{home}, era_{opened} {
    for (const std::string& item : home.entities_[airline::terminal()].items)
      guest_->apply(*this, item);
  }

  /// Returns false if the actor has failed.
  bool run(const std::function<void(entity&)>& job) {
    if (!has_failed_)
      job(*guest_);
    return !has_failed_;
  }
  void attend() {
    run([&](entity& logic) { logic.attend(*this); });
  }

  const std::string& key() const override { return airline::terminal().key; }
  epoch era() const override { return era_; }
  stamp place() const override { return {}; }
  clocks now() const override {
    return {moment{std::chrono::floor<duration>(home_.all_.now.time_since_epoch())}, home_.all_.now};
  }
  const definitions& defs() const override { return airline::defs(); }
  instant leave_by() const override { return must_leave_by; }
  std::uint64_t random() override { return home_.self_.random(); }
  void log(std::string_view /*message*/) override {}
  void send(address /*to*/, std::string /*message*/) override {}
  void wake_at(instant /*time*/) override {}
  std::string load(std::string_view /*part*/) override { return {}; }
  void disconnect() override { link_.reset(); }

  void store(std::string_view item) override {
    const auto batch = std::make_shared<write_batch>();
    batch->add(airline::terminal().kind, key(), item);
    const auto then = [this, &self = home_.self_,
                       alive = std::weak_ptr{alive_}](const result<std::vector<verdict>>& outcome) {
      if (!alive.expired())
        self.later(0ms, [this, alive, failure = outcome ? std::nullopt : std::optional{outcome.error()}] {
          if (!alive.expired())
            run([&](entity& logic) { logic.on_stored(*this, failure); });
        });
    };
    home_.logs_.write(batch, then, era_);
  }

  void emit(address /*to*/, std::string_view /*piece*/) override {}
  void deliver(address /*to*/, std::string_view /*piece*/, std::string_view /*receipt*/) override {}
  instant take_turn(std::string_view /*what*/, instant::duration /*gap*/) override { return now().steady; }

  void connect(const link_target& /*to*/) override {
    link_ = std::make_shared<airline::link>(era_);
    hear({link_event::type::opened, {}});
  }

  void transmit(std::string_view bytes) override {
    has_failed_ = has_failed_ || !home_.serves(shard_of(key()));
    if (has_failed_)
      return;
    home_.host_.take(*link_, std::string{trim(bytes)}, home_.all_.now);
    hear({link_event::type::data, "OK\n"});
  }

  instant must_leave_by = never;

private:
  void hear(const link_event& event) {
    home_.self_.later(home_.all_.up_to(20ms), [this, event, link = std::weak_ptr{link_}] {
      if (!link.expired())
        run([&](entity& logic) { logic.on_link(*this, event); });
    });
  }

  simulated_shards& home_;
  epoch era_;
  std::unique_ptr<entity> guest_ = terminal_kind().make();
  std::shared_ptr<airline::link> link_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  bool has_failed_ = false;
};

simulated_shards::simulated_shards(universe& all, machine& home, airline& host)
    : all_{all}, home_{home}, self_{*home.running}, host_{host}, entities_{home.stored.snapshots},
      logs_{*this, {self_.agreement().self().id, 256 * kib, self_.random(), shards, 700ms, 1s}} {
  for (const std::string& record : home.stored.journal)
    logs_.replay(record);
}

simulated_shards::~simulated_shards() = default;

bool simulated_shards::serves(shard_id shard) {
  const std::size_t index = index_of(shard);
  return open_in_.at(index) != epoch{} && open_in_.at(index) == gates_.at(index) && self_.has_lease();
}

void simulated_shards::tick() {
  has_trouble_ = has_trouble_ && all_.now < home_.disk_fails_until;
  logs_.set_trouble(has_trouble_ ? std::optional<std::string>{"the disk is full"} : std::nullopt);
  logs_.tick();
  const shard_id shard = shard_of(airline::terminal().key);
  if (terminal_ && (!self_.has_lease() || !terminal_->run([](entity&) {})))
    terminal_.reset();
  if (!terminal_ && serves(shard))
    terminal_ = std::make_unique<terminal_host>(*this, open_in_.at(index_of(shard)));
  if (terminal_)
    terminal_->attend();
}

void simulated_shards::ask(const address& to, const std::string& message, reply& done) {
  if (!serves(shard_of(to.key)))
    return;
  if (to.kind == list_kind)
    return done(pack(entities_.contains(to) ? entities_.at(to).items : std::vector<std::string>{}));
  if (terminal_)
    terminal_->run([&](entity& logic) { logic.handle(*terminal_, value{message}, done); });
}

void simulated_shards::propose(std::string operation) {
  self_.later(0ms, [this, operation = std::move(operation)] {
    self_.agreement().propose(operation);
    self_.agreement().flush();
  });
}

void simulated_shards::wake_writer() {
  if (!std::exchange(is_writing_, true))
    self_.later(0ms, [this] { write_journal(); });
}

void simulated_shards::write_journal() {
  const std::vector<std::shared_ptr<commit>> group = logs_.take_unwritten();
  is_writing_ = !group.empty();
  if (!is_writing_)
    return;
  self_.later(all_.up_to(home_.disk_delay), [this, group] {
    has_trouble_ = all_.now < home_.disk_fails_until;
    if (has_trouble_) {
      logs_.on_write_failed({error_code::unavailable, "the disk is full"});
      return self_.later(100ms, [this] { write_journal(); });
    }
    for (const auto& each : group) {
      each->number = record_number{home_.stored.trimmed + home_.stored.journal.size()};
      home_.stored.journal.emplace_back(each->record().bytes());
    }
    self_.later(all_.up_to(1ms), [this] {
      logs_.on_written();
      write_journal();
    });
  });
}

void simulated_shards::trim_before(const std::shared_ptr<commit>& summary) {
  self_.later(all_.up_to(home_.disk_delay), [&stored = home_.stored, kept = summary->number] {
    for (; record_number{stored.trimmed} < kept; ++stored.trimmed)
      stored.journal.pop_front();
  });
}

void simulated_shards::in_order(std::function<void()> work) {
  lane_.push_back(std::move(work));
  self_.later(all_.up_to(2ms), [this] {
    const std::function<void()> next = std::move(lane_.front());
    lane_.pop_front();
    next();
  });
}

verdict simulated_shards::apply(const journal_item& item) {
  stored_entity& target = entities_[{item.kind(), std::string{item.key()}}];
  if (item.place.at <= target.place)
    return verdict::repeated;
  target.place = item.place.at;
  if (item.kind() != list_kind) {
    target.items = {std::string{item.content()}};
    if (terminal_)
      terminal_->run([&](entity& logic) { logic.apply(*terminal_, item.content()); });
  } else if (std::ranges::count(target.items, item.content()) == 0) {
    target.items.emplace_back(item.content());
  }
  return verdict::applied;
}

void simulated_shards::deliver(std::span<const segment> settled) {
  for (const segment& each : settled)
    in_order([this, each] {
      std::size_t index = each.first;
      for (const journal_item& item : each.items())
        each.source->judge(index++, apply(item));
      if (each.source->finish(each.end - each.first))
        logs_.on_answered();
    });
}

void simulated_shards::checkpoint(const shard_stamps& /*trimmed*/) {
  in_order([this] {
    home_.stored.snapshots = entities_;
    self_.later(all_.up_to(10 * home_.disk_delay), [this] { logs_.on_checkpoint(); });
  });
}

void simulated_shards::open(shard_id shard, epoch era) {
  gates_.at(index_of(shard)) = era;
  in_order([this, shard, era] { open_in_.at(index_of(shard)) = era; });
}

void simulated_shards::leave(shard_id shard, duration /*grace*/) {
  in_order([this, shard] {
    const bool has_terminal = terminal_ && shard == shard_of(airline::terminal().key);
    if (has_terminal)
      terminal_->must_leave_by = all_.now + 100ms;
    self_.later(all_.up_to(has_terminal ? 400ms : 5ms),
                [this, shard, era = open_in_.at(index_of(shard))] { logs_.on_left(shard, era); });
  });
}

void simulated_shards::close(shard_id shard) {
  gates_.at(index_of(shard)) = {};
  in_order([this, shard] {
    open_in_.at(index_of(shard)) = {};
    if (shard == shard_of(airline::terminal().key))
      terminal_.reset();
  });
}

void simulated_shards::export_some(shard_id shard, std::uint64_t transfer, position since, std::string cursor) {
  // One entity a step, so that transfers have many.
  in_order([this, shard, transfer, since, cursor = std::move(cursor)] {
    const auto name_of = [](const address& name) { return pack(name.kind, name.key); };
    for (const auto& [name, held] : entities_)
      if (shard_of(name.key) == shard && held.place > since &&
          (cursor.empty() || name > address{enum_of<kind_id>(value{cursor}), std::string{value{cursor}.next().text()}}))
        return logs_.on_exported(shard, transfer, pack(name.kind, name.key, held.place, held.items), name_of(name));
    logs_.on_exported(shard, transfer, {}, {});
  });
}

void simulated_shards::install(shard_id shard, std::uint64_t transfer, std::string entities) {
  in_order([this, shard, transfer, entities = std::move(entities)] {
    for (sequence in{entities}; !in.done();) {
      const address name{enum_of<kind_id>(in.take()), std::string{in.take().text()}};
      stored_entity sent{enum_of<position>(in.take()), {}};
      for (const value item : in.take().items())
        sent.items.emplace_back(item.text());
      for (entity_table* table : {&entities_, &home_.stored.snapshots})
        if (stored_entity& held = (*table)[name]; held.place < sent.place)
          held = sent;
    }
    self_.later(all_.up_to(home_.disk_delay), [this, shard, transfer] { logs_.on_installed(shard, transfer); });
  });
}

void simulated_shards::discard(shard_id shard) {
  in_order([this, shard] {
    for (entity_table* table : {&entities_, &home_.stored.snapshots})
      std::erase_if(*table, [&](const auto& entry) { return shard_of(entry.first.key) == shard; });
  });
}

} // namespace troupe::simulation
