"""The sentence of each warning, by its code."""

from pqmeter_analysis.model.note import Note
from pqmeter_analysis.model.report import Finding
from pqmeter_analysis.wording.templates import filled

_PADDED = "{control} is classical with a ClientHello of the same size as {arm}'s,"

FINDINGS = {
    "simulated": "This data is simulated. No real handshake stands behind it.",
    "emulated": "Handshakes over emulated links are real, but their network is not.",
    "relay": "Some delays came from a relay, which cannot show loss or congestion windows.",
    "sample": "This answer comes from a sample of {records:,} of the {of:,} records, drawn by "
    "{by}, and its intervals allow for that. The counts of connections, failures and fallbacks "
    "are exact. The counts of clients are those of the sample.",
    "sequential": "The intervals are widened so that they hold however often you look. They are "
    "tightest near {connections:,} connections an arm.",
    "client_sample": "The per-client figures come from {share:percent} of the clients, drawn at "
    "random.",
    "outweighing": "Set aside: {rows:count record} whose sample_rate is so small that it would "
    "outweigh the rest. Check the sampling where it was made.",
    "stray_arms": "Set aside: {rows:count record} in {arms:count rare arm}. To see one, name it "
    "and the baseline with --where arm=NAME.",
    "baseline_guessed": "The records do not settle the baseline, so it is {baseline}, the first "
    "by name of those that could be classical. Choose one with --baseline.",
    "observational": "Nobody assigned these arms: each client chose its own group. The comparison "
    "is observational, and differences between the clients that were not recorded may remain.",
    "local_faults": "Set aside: {rows:count fault} of the probe itself.",
    "missing_metric": "Set aside: {rows:count successful connection} without {metric}_us.",
    "outage": "Set aside: {rows:count failure} during outages, when every arm failed "
    "({outcomes:tally}).",
    "filtered_failures": "The filter removed {rows:count failure} ({arms:tally}), so failures "
    "were not fully observed. A failed connection often lacks the filtered field.",
    "server_side": "Failures were not fully observed: a server never sees a dropped ClientHello.",
    "successes_only": "Failures were not fully observed: the imported data holds successes only.",
    "unknown_arm": 'The arm "unknown" holds connections that failed before they showed an arm.',
    "independent_connections": "The intervals assume that connections are independent of each "
    "other.",
    "few_paths": "With so few clients, the result describes only the {paths:count path} that you "
    "measured, and not your users at large.",
    "paths_left_out": "The verdict on {arm} leaves out {paths:count path} that did not use both "
    "arms.",
    "unseen_clients": "With {clients:count client}, a fault that hits under {share:percent} of "
    "clients could have been missed altogether.",
    "dominant_client": "One client holds {share:percent} of the connections, and dominates the "
    "pooled figures.",
    "fallbacks": "{arm} fell back to another group in {rows:count connection} ({share:percent}). "
    "They stay in this arm.",
    "server_preferred_hybrid": "The server preferred a post-quantum group that {arm} also "
    "offered, in {rows:count connection} ({share:percent}). They stay in this arm.",
    "no_times": "The imported records have no times. If the arms were measured one after the "
    "other, a change in the network looks like an effect.",
    "coarse_clock": "The durations come in steps of {step:ms}, which is large beside the budget. "
    "Each interval of a difference is one step wider at each end.",
    "matched": "{arm} and {baseline} were compared like for like on {fields:fields}. Of the "
    "connections of {arm}, {share:percent} had comparable ones in the baseline. Each arm's own "
    "percentiles are as measured, so do not subtract them.",
    "smoothed_round_trips": "The round trips that were matched are smoothed ones, which grow with "
    "the bytes sent. Matching on them may hide a part of the cost.",
    "confounded": "{arm} and {baseline} differ in their {field:field}, which was not matched, so "
    "the comparison is confounded. To compare like with like, leave out --match{field:by}.",
    "one_arm_a_server": "Each server ran only {arm} or only {baseline}, so the result includes "
    "whatever else differs between those servers.",
    "chain_differs": "The {chain} of {arm} is {size:,} bytes larger than that of {baseline}, so "
    "the figures include what the chain costs.",
    "quic_includes_connecting": "The time of {arm} is over QUIC, and includes connecting. The "
    "time over TCP begins once connected, and so leaves out a round trip.",
    "thin_paths": "{share:percent} of the connections of {arm} and {baseline} are on paths with "
    "too few to judge alone, so a single client that pays could have been missed.",
    "extra_round_trip": "{arm} takes an extra {trips:tenths} round trips' time. The usual cause "
    "is a HelloRetryRequest or a flight beyond the congestion window; a slow link or slow "
    "computing can do it too.",
    "hello_fits_one_packet": "The ClientHello of {arm} fits in one packet, and a browser's does "
    "not. To find what breaks on two packets, leave out hello=bare.",
    "size_is_the_cause": f"{_PADDED} and fails too: the cause is the size, not the algorithm.",
    "algorithm_is_the_cause": f"{_PADDED} and fails less: the cause is the algorithm, not the "
    "size.",
    "size_or_algorithm": "To tell whether {arm} fails for its size or for its algorithm, add a "
    "classical arm with pad={pad}.",
    "no_baseline": "The baseline has no connections for {segments:segments}.",
}


def finding(note: Note) -> Finding:
    return Finding(code=note.code, text=filled(FINDINGS[note.code], note.values))
