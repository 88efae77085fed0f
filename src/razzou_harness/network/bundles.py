"""The hosts that each bundle opens for reading.

The package registries of `python` and `node` are not here: they are learned from pip and npm, in `registries`. Nor are
the git hosts of `core`, which get rules of their own.
"""

_HOSTS = {
    "core": """
        api.github.com codeload.github.com docs.github.com **.githubusercontent.com **.github.io **.gitlab.io
        docs.gitlab.com git-scm.com
        stackoverflow.com stackexchange.com **.stackexchange.com serverfault.com superuser.com askubuntu.com
        wikipedia.org **.wikipedia.org
        developer.mozilla.org web.dev developer.chrome.com caniuse.com tc39.es
        www.w3.org whatwg.org **.whatwg.org www.ietf.org datatracker.ietf.org www.rfc-editor.org www.iana.org
        www.json.org json-schema.org yaml.org toml.io semver.org spec.openapis.org
        owasp.org cheatsheetseries.owasp.org
        man7.org www.man7.org linux.die.net www.gnu.org wiki.archlinux.org man.archlinux.org
        www.kernel.org docs.kernel.org docs.docker.com
        docs.anthropic.com docs.claude.com code.claude.com platform.claude.com
    """,
    "node": """
        nodejs.org jsr.io npm.jsr.io cdn.jsdelivr.net unpkg.com esm.sh
        www.typescriptlang.org pnpm.io bun.sh bun.com docs.deno.com turborepo.com nx.dev
        eslint.org typescript-eslint.io prettier.io biomejs.dev
        vite.dev webpack.js.org rollupjs.org babeljs.io swc.rs
        vitest.dev jestjs.io mochajs.org playwright.dev docs.cypress.io testing-library.com storybook.js.org
        react.dev reactrouter.com reactnative.dev redux.js.org tanstack.com nextjs.org vuejs.org nuxt.com svelte.dev
        angular.dev docs.astro.build tailwindcss.com ui.shadcn.com mui.com
        expressjs.com fastify.dev hono.dev docs.nestjs.com trpc.io graphql.org zod.dev www.prisma.io orm.drizzle.team
    """,
    "python": """
        www.python.org docs.python.org peps.python.org packaging.python.org pip.pypa.io docs.astral.sh
        **.readthedocs.io **.readthedocs.org
        docs.pytest.org fastapi.tiangolo.com docs.pydantic.dev flask.palletsprojects.com docs.djangoproject.com
    """,
    "aws": """
        aws.amazon.com docs.aws.amazon.com repost.aws **.awsstatic.com awscli.amazonaws.com
        docs.powertools.aws.dev serverlessland.com
    """,
    "terraform": """
        registry.terraform.io releases.hashicorp.com developer.hashicorp.com discuss.hashicorp.com
        terraform-docs.io www.checkov.io
    """,
    "opentofu": "registry.opentofu.org opentofu.org",
    "go": "proxy.golang.org sum.golang.org go.dev pkg.go.dev",
    "rust": """
        crates.io index.crates.io static.crates.io docs.rs
        rust-lang.org www.rust-lang.org doc.rust-lang.org static.rust-lang.org
    """,
    "jvm": """
        repo.maven.apache.org repo1.maven.org central.sonatype.com
        plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org downloads.gradle.org docs.gradle.org
        docs.oracle.com kotlinlang.org
    """,
    "browsers": "cdn.playwright.dev playwright.download.prss.microsoft.com",
}

BUNDLES: dict[str, tuple[str, ...]] = {name: tuple(hosts.split()) for name, hosts in _HOSTS.items()}

# Only paths shaped like a repository's: a looser pattern would also match the host's write API.
GIT_FETCH_PATHS = {"github.com": "/*/*/git-upload-pack", "gitlab.com": "/**/*.git/git-upload-pack"}
# GitLab's groups nest, so its pattern also spans its API and a project's own pages. No group may have these names.
NO_REPOSITORY_PATHS = {"gitlab.com": ("/api/**", "/-/**", "/**/-/**")}
