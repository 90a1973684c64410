#nullable enable

namespace Worldshard
{
    using System;
    using System.IO;
    using System.Linq;
    using System.Net;
    using System.Net.Security;
    using System.Security.Authentication;
    using System.Security.Cryptography;
    using System.Security.Cryptography.X509Certificates;
    using System.Text;

    /// <summary>The TLS handshake, with the system's authorities or with private ones.</summary>
    internal static class Tls
    {
        const string ServerAuthentication = "1.3.6.1.5.5.7.3.1";
        const string SubjectAlternativeName = "2.5.29.17";
        const int DnsNameTag = 0x82, IpAddressTag = 0x87;
        const string NotTrusted = "the gateway's certificate is not trusted, or is out of date";

        public static Stream Handshake(Stream plain, string host, X509Certificate2[] trusted)
        {
            string? objection = null;
            var stream = new SslStream(plain, false, (_, certificate, chain, errors) =>
                (objection = Objection(certificate, chain, errors, host, trusted)) == null);
            try
            {
                stream.AuthenticateAsClient(host);
                return stream;
            }
            catch (Exception cause)
            {
                stream.Dispose();
                throw new AuthenticationException(objection ?? $"the TLS handshake failed: {cause.Message}", cause);
            }
        }

        static string? Objection(
            X509Certificate? certificate, X509Chain? sent, SslPolicyErrors errors, string host, X509Certificate2[] trusted)
        {
            if (certificate == null) return "the gateway sent no certificate";
            string wrongName = $"the gateway's certificate is not for {host}";
            if (trusted.Length == 0)
            {
                return errors == SslPolicyErrors.None ? null : errors == SslPolicyErrors.RemoteCertificateNameMismatch ? wrongName : NotTrusted;
            }
            using var leaf = new X509Certificate2(certificate.GetRawCertData());
            // Mono reports no wrong name once it distrusts the chain, so the errors cannot be relied on here.
            if (!IsFor(leaf, host)) return wrongName;
            if (DateTime.Now < leaf.NotBefore || DateTime.Now > leaf.NotAfter) return NotTrusted;
            return IsAmong(trusted, leaf) || LeadsTo(trusted, leaf, sent) ? null : NotTrusted;
        }

        static bool IsAmong(X509Certificate2[] trusted, X509Certificate2 certificate) =>
            trusted.Any(given => given.RawData.SequenceEqual(certificate.RawData));

        /// <summary>
        /// .NET Standard 2.1 cannot build a chain on roots of one's own. So the chain may have just one
        /// fault, a root that the system does not know, and that root must be one of those given.
        /// </summary>
        static bool LeadsTo(X509Certificate2[] trusted, X509Certificate2 leaf, X509Chain? sent)
        {
            using var chain = new X509Chain();
            chain.ChainPolicy.RevocationMode = X509RevocationMode.NoCheck;
            chain.ChainPolicy.VerificationFlags = X509VerificationFlags.AllowUnknownCertificateAuthority;
            chain.ChainPolicy.ApplicationPolicy.Add(new Oid(ServerAuthentication));
            chain.ChainPolicy.ExtraStore.AddRange(trusted);
            if (sent != null)
            {
                chain.ChainPolicy.ExtraStore.AddRange(sent.ChainPolicy.ExtraStore);
                foreach (var element in sent.ChainElements) chain.ChainPolicy.ExtraStore.Add(element.Certificate);
            }
            return chain.Build(leaf)
                && chain.ChainStatus.All(fault => (fault.Status & ~X509ChainStatusFlags.UntrustedRoot) == 0)
                && IsAmong(trusted, chain.ChainElements[chain.ChainElements.Count - 1].Certificate);
        }

        /// <summary>Whether the host is among the certificate's alternative names, which are a DER sequence.</summary>
        static bool IsFor(X509Certificate2 certificate, string host)
        {
            ReadOnlySpan<byte> extension = certificate.Extensions[SubjectAlternativeName]?.RawData;
            if (extension.IsEmpty) return false;
            byte[]? address = IPAddress.TryParse(host, out var parsed) ? parsed.GetAddressBytes() : null;
            string wildcard = host.IndexOf('.') > 0 ? "*" + host.Substring(host.IndexOf('.')) : host;
            for (var names = TakeContent(ref extension); !names.IsEmpty;)
            {
                int tag = names[0];
                var name = TakeContent(ref names);
                if (address != null && tag == IpAddressTag && name.SequenceEqual(address)) return true;
                if (address != null || tag != DnsNameTag) continue;
                if (new[] { host, wildcard }.Contains(Encoding.ASCII.GetString(name), StringComparer.OrdinalIgnoreCase)) return true;
            }
            return false;
        }

        /// <summary>Takes a tag, a length and so many bytes. Broken DER throws, which fails the handshake.</summary>
        static ReadOnlySpan<byte> TakeContent(ref ReadOnlySpan<byte> der)
        {
            int lengthBytes = der[1] < 0x80 ? 0 : der[1] - 0x80, length = lengthBytes == 0 ? der[1] : 0;
            foreach (byte part in der.Slice(2, lengthBytes)) length = checked(256 * length + part);
            var content = der.Slice(2 + lengthBytes, length);
            der = der.Slice(2 + lengthBytes + length);
            return content;
        }
    }
}
