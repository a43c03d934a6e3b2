// Points pi's providers at the proxy, and stops a request that would go anywhere else.

export default function (pi) {
  const addresses = JSON.parse(process.env.STREAMHOOKS_PI_ADDRESSES);
  for (const [provider, baseUrl] of Object.entries(addresses)) {
    pi.registerProvider(provider, { baseUrl });
  }

  pi.on("before_provider_request", (_event, context) => {
    const { provider, baseUrl } = context.model;
    if (baseUrl === addresses[provider]) return undefined;

    const guarded = Object.keys(addresses).join(", ");
    const message = `streamhooks: the provider ${provider} cannot be guarded; choose one of these: ${guarded}`;
    if (context.hasUI) context.ui.notify(message, "error");
    else console.error(message);
    context.abort();
    return {}; // so that the conversation stays here even if the request is sent
  });
}
