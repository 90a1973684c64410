#nullable enable
using System.IO;
using System.Linq;
using System.Net.Security;
using System.Security.Authentication;
using System.Security.Cryptography;
using System.Security.Cryptography.X509Certificates;

namespace Worldshard
{
    /// <summary>The TLS handshake, with the system's authorities or with private ones.</summary>
    internal static class Tls
    {
        const string ServerAuthentication = "1.3.6.1.5.5.7.3.1";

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
            catch (System.Exception cause)
            {
                stream.Dispose();
                throw new AuthenticationException(objection ?? $"the TLS handshake failed: {cause.Message}", cause);
            }
        }

        static string? Objection(
            X509Certificate? certificate, X509Chain? sent, SslPolicyErrors errors, string host, X509Certificate2[] trusted)
        {
            if (certificate == null) return "the gateway sent no certificate";
            if (errors.HasFlag(SslPolicyErrors.RemoteCertificateNameMismatch)) return $"the gateway's certificate is not for {host}";
            bool isTrusted = trusted.Length == 0 ? errors == SslPolicyErrors.None : LeadsTo(trusted, certificate, sent);
            return isTrusted ? null : "the gateway's certificate is not trusted, or is out of date";
        }

        /// <summary>
        /// .NET Standard 2.1 cannot build a chain on roots of one's own. So the chain may have just one
        /// fault, a root that the system does not know, and that root must be one of those given.
        /// </summary>
        static bool LeadsTo(X509Certificate2[] trusted, X509Certificate certificate, X509Chain? sent)
        {
            using var leaf = new X509Certificate2(certificate.GetRawCertData());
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
            if (!chain.Build(leaf)) return false;
            if (chain.ChainStatus.Any(fault => (fault.Status & ~X509ChainStatusFlags.UntrustedRoot) != 0)) return false;
            byte[] root = chain.ChainElements[chain.ChainElements.Count - 1].Certificate.RawData;
            return trusted.Any(given => given.RawData.SequenceEqual(root));
        }
    }
}
