"""Whole projects on the real core and daemon, with everything outside them simulated from a seed.

Simulated: time, git, the forge and its CI, the sandbox engine, the agents and the owner. Left out: snapshots of
init.sh, host functions, Terraform, recovery, the control API's socket, the dashboard and notifications.
"""
