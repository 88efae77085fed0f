"""What a sandbox may reach: the config's bundles and APIs, as one OpenShell policy and provider list."""
