#nullable enable

namespace Worldshard
{
    using System;
    using System.Globalization;
    using System.Text;

    /// <summary>The base of the client's own errors.</summary>
    public class ClientException : Exception
    {
        internal ClientException(string message, Exception? cause = null) : base(Printable(message), cause) { }

        /// <summary>Escapes control characters, because text from the server ends up in logs.</summary>
        internal static string Printable(string text)
        {
            var shown = new StringBuilder();
            foreach (char character in text)
            {
                bool isHidden = char.GetUnicodeCategory(character) is UnicodeCategory.Control
                    or UnicodeCategory.Format or UnicodeCategory.LineSeparator or UnicodeCategory.ParagraphSeparator;
                if (isHidden) shown.Append($"\\u{(int)character:x4}");
                else shown.Append(character);
            }
            return shown.ToString();
        }
    }

    /// <summary>The world turned a call down, or its command failed.</summary>
    public sealed class CommandException : ClientException
    {
        internal CommandException(string command, string code, string reason)
            : base((reason.StartsWith(command + ": ", StringComparison.Ordinal) ? "" : command + ": ")
                + $"{reason} ({code})")
        {
            Command = command;
            Code = code;
            Reason = reason;
        }

        /// <summary>The command's name.</summary>
        public string Command { get; }

        /// <summary><c>refused</c>, <c>unknown_command</c>, <c>bad_arguments</c> or <c>failed</c>.</summary>
        public string Code { get; }

        /// <summary>The game's own words.</summary>
        public string Reason { get; }
    }

    /// <summary>A call took effect once or not at all, and the client cannot learn which.</summary>
    public sealed class OutcomeUnknownException : ClientException
    {
        internal OutcomeUnknownException(string message, Exception? cause = null) : base(message, cause) { }
    }

    /// <summary>The session is over, or never began.</summary>
    public class DisconnectedException : ClientException
    {
        internal DisconnectedException(string code, string reason, Exception? cause = null)
            : base($"{reason} ({code})", cause)
        {
            Code = Printable(code);
            Reason = Printable(reason);
        }

        /// <summary>The code of the gateway's goodbye, or <c>unreachable</c>.</summary>
        public string Code { get; }

        /// <summary>One line for people.</summary>
        public string Reason { get; }

        internal static DisconnectedException OfGoodbye(string code, string reason, bool loggedIn) => code switch
        {
            "replaced" => new ReplacedException(code, reason),
            "expired" => new ExpiredException(code, reason),
            _ => loggedIn ? new DisconnectedException(code, reason) : new LoginRefusedException(code, reason),
        };
    }

    /// <summary>No gateway answered in time.</summary>
    public sealed class GatewayUnreachableException : DisconnectedException
    {
        internal GatewayUnreachableException(string reason, Exception? cause = null)
            : base("unreachable", reason, cause) { }
    }

    /// <summary>The gateway or the game did not admit the login.</summary>
    public sealed class LoginRefusedException : DisconnectedException
    {
        internal LoginRefusedException(string code, string reason) : base(code, reason) { }
    }

    /// <summary>The account has logged in somewhere else.</summary>
    public sealed class ReplacedException : DisconnectedException
    {
        internal ReplacedException(string code, string reason) : base(code, reason) { }
    }

    /// <summary>The session ended while the client was away. Connect again for a new one.</summary>
    public sealed class ExpiredException : DisconnectedException
    {
        internal ExpiredException(string code, string reason) : base(code, reason) { }
    }
}
