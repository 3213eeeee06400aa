#include "tests/support/fake_host.hpp"

#include "schemas/cluster_file.hpp"
#include "schemas/yaml.hpp"

namespace troupe::testing {

definitions definitions_of(std::string_view yaml) {
  const document file =
      read_yaml(fmt::format("nodes: [{{name: a}}]\n{}", yaml), [](const std::string&) { return std::nullopt; });
  definitions all;
  all.version = 1;
  for (auto [name, entry] : cluster_file::read(file, {}, {}).entries.value_or(std::map<entry_name, catalog_entry>{})) {
    entry.revision = hash_of(*entry.packed);
    all.define(name, field{value{*entry.packed}}, entry);
  }
  for (const auto& [name, declared] : all.features.all())
    all.features.link(name, field{value{declared.written}}, all.zone);
  return all;
}

fake_host::fake_host(std::unique_ptr<entity> (*make)(), std::string key, std::string_view yaml)
    : make_{make}, key_{std::move(key)}, defs_{definitions_of(yaml)}, guest_{make()} {}

void fake_host::redefine(std::string_view yaml) {
  const std::uint64_t version = defs_.version;
  defs_ = definitions_of(yaml);
  defs_.version = version + 1;
  guest_->attend(*this);
}

void fake_host::advance(duration length) {
  const instant end = time.steady + length;
  const auto move_to = [&](instant then) {
    const duration step = std::max(std::chrono::ceil<duration>(then - time.steady), 0ms);
    time = {time.wall + step, time.steady + step};
  };
  for (int spins = 0; timer_ <= end; ++spins) {
    if (spins > 1'000'000)
      throw std::runtime_error{"the entity's timer spins"};
    move_to(std::max(std::exchange(timer_, never), time.steady));
    guest_->attend(*this);
  }
  move_to(end);
}

verdict fake_host::commit(std::string_view item) {
  applying_ = applying_ + 1;
  return guest_->apply(*this, journal_.emplace_back(item));
}

void fake_host::commit_stores() {
  for (int spins = 0; !storing.empty(); ++spins) {
    if (spins > 100'000)
      throw std::runtime_error{"the entity stores for ever"};
    commit(storing.front());
    storing.pop_front();
    guest_->on_stored(*this, std::nullopt);
  }
}

void fake_host::take_snapshot() {
  snapshot taken;
  guest_->save(*this, taken);
  state_ = taken.state.take();
  bytes_saved += state_.size();
  for (auto& [part, content] : taken.parts) {
    bytes_saved += content.size();
    if (content.empty())
      parts.erase(part);
    else
      parts[part] = std::move(content);
  }
  journal_.clear();
  saved_ = applying_;
}

void fake_host::restart() {
  storing.clear();
  link = link_state::none;
  guest_ = make_();
  if (!state_.empty())
    guest_->restore(state_);
  applying_ = saved_;
  for (const std::string& item : std::exchange(journal_, {}))
    commit(item);
  guest_->attend(*this);
}

std::shared_ptr<std::optional<answer>> fake_host::ask(const std::string& message) {
  auto outcome = std::make_shared<std::optional<answer>>();
  reply done{[outcome](answer given) { *outcome = std::move(given); }};
  try {
    guest_->handle(*this, value{message}, done);
  } catch (const refusal& problem) {
    done(problem.reason());
  }
  return outcome;
}

std::string fake_host::load(std::string_view part) {
  const auto found = parts.find(part);
  if (found == parts.end())
    throw damage{"a part is missing"};
  bytes_loaded += found->second.size();
  return found->second;
}

} // namespace troupe::testing
