#nullable enable

namespace Worldshard
{
    using System;

    /// <summary>The address of a gateway, and how to speak to it.</summary>
    internal sealed class GatewayUrl
    {
        public readonly string Text;
        public readonly Uri Uri;

        GatewayUrl(string text, Uri uri) => (Text, Uri) = (text, uri);

        public bool IsWebSocket => Uri.Scheme is "ws" or "wss";

        public bool IsEncrypted => Uri.Scheme is "wss" or "tls";

        public int Port => Uri.Port >= 0 ? Uri.Port : IsEncrypted ? 443 : 80;

        public static GatewayUrl Parse(string text) => TryParse(text) ?? throw new ArgumentException(
            $"\"{text}\" is not a gateway's URL, such as ws://127.0.0.1:7777. It may also start with wss://, "
            + "or with tcp:// or tls:// if it has a port");

        /// <summary>Where a redirect leads on this URL's transport, or null if it must be ignored.</summary>
        public GatewayUrl? Follow(string? redirect)
        {
            var target = TryParse(redirect);
            if (target == null || !target.IsWebSocket || (IsEncrypted && !target.IsEncrypted)) return null;
            return IsWebSocket ? target : TryParse($"{(target.IsEncrypted ? "tls" : "tcp")}://{target.Uri.Host}:{target.Port}");
        }

        public override string ToString() => Text;

        static GatewayUrl? TryParse(string? text)
        {
            if (text == null || !Uri.TryCreate(text, UriKind.Absolute, out var uri)) return null;
            bool isKnown = uri.Scheme is "ws" or "wss" || (uri.Scheme is "tcp" or "tls" && uri.Port > 0);
            return isKnown && uri.Host != "" && uri.Fragment == "" ? new GatewayUrl(text, uri) : null;
        }
    }
}
