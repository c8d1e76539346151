// An OIDC provider on loopback, at which any address signs in: node oidc_provider.cjs PORT CALLBACK
// As with a company's provider, a user is in many groups, so the cookies are large.
const { createHash, generateKeyPairSync } = require("node:crypto");
const { createServer } = require("node:http");
const { pathToFileURL } = require("node:url");

const [port, callback] = process.argv.slice(2);
const groups = Array.from({ length: 40 }, (_, n) => createHash("md5").update(`${n}`).digest("hex"));
const page = (body) => `<!doctype html><title>Provider</title>${body}`;
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

import(pathToFileURL(require.resolve("oidc-provider"))).then(({ default: Provider }) => {
  const provider = new Provider(`http://127.0.0.1:${port}`, {
    clients: [
      {
        client_id: "dilog",
        client_secret: "secret",
        redirect_uris: [callback],
        post_logout_redirect_uris: [callback],
      },
    ],
    jwks: { keys: [key] },
    cookies: { keys: ["cookies"] },
    claims: { email: ["email", "email_verified"], profile: ["groups"] },
    conformIdTokenClaims: false, // the address goes into the ID token, as Entra and Google put it
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({
        sub,
        groups,
        email: sub.includes("@") ? sub : undefined,
        email_verified: !sub.startsWith("unverified"),
      }),
    }),
    // The library's own pages load fonts from the internet.
    renderError: (context, error) => (context.body = JSON.stringify(error)),
    features: {
      devInteractions: { enabled: false },
      rpInitiatedLogout: {
        logoutSource: (context, form) => {
          const button = '<button form="op.logoutForm" name="logout" value="yes">Leave</button>';
          context.body = page(form + button);
        },
      },
    },
  });

  async function signIn(request, response) {
    const { params } = await provider.interactionDetails(request, response);
    const typed = new URL(request.url, provider.issuer).searchParams;
    const accountId = typed.get("user");
    if (typed.has("cancel")) {
      return provider.interactionFinished(request, response, { error: "access_denied" });
    }
    if (!accountId) {
      response.setHeader("Content-Type", "text/html");
      const buttons = '<button>Continue</button><button name="cancel">Cancel</button>';
      return response.end(page(`<form><input name="user">${buttons}</form>`));
    }
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, result);
  }

  const standard = provider.callback();
  createServer((request, response) =>
    (request.url.startsWith("/interaction/") ? signIn : standard)(request, response),
  ).listen(port, "127.0.0.1");
});
