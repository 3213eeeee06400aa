#include "actors/gateway/intake_report.hpp"

namespace troupe {

std::string intake_report::packed() const {
  packer out;
  out.map(3 + (filtered > 0 ? 1U : 0U) + (warnings.empty() ? 0U : 1U));
  out.put_all("accepted", accepted, "duplicates", duplicates, "rejected").list(rejected.size());
  for (const auto& [index, message] : rejected)
    out.put_map("index", index, "message",
                hides_reasons ? "a reason could show a looked-up attr, so none is given" : message);
  if (filtered > 0)
    out.put_all("filtered", filtered);
  if (!warnings.empty())
    out.put_all("warnings", raw{packed_warnings()});
  return out.take();
}

std::string intake_report::packed_warnings() const {
  packer out;
  out.list(warnings.size());
  for (const auto& [message, count] : warnings)
    out.put_map("message", message, "count", count);
  return out.take();
}

std::string intake_report::packed_trial() const {
  collector events;
  auto failed = rejected.begin();
  for (std::size_t index = 0; index < stages.size(); ++index) {
    collector steps;
    for (sequence in{stages[index]}; !in.done();)
      steps.add().put(in.take());
    const bool is_rejected = failed != rejected.end() && failed->first == index;
    const std::string outcome = is_rejected                   ? "rejected: " + (failed++)->second
                                : destinations[index].empty() ? "filtered out"
                                                              : "accepted";
    events.add().put_map("stages", raw{steps.as_list()}, "to", destinations[index], "outcome", outcome);
  }
  return events.as_list();
}

} // namespace troupe
