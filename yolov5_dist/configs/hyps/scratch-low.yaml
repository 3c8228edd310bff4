# Upstream's recipe for the n and s models. Its values are the defaults: a hyp file lists what differs.
# docs/configuration.md has every key.
{}
