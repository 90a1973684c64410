#nullable enable
namespace Worldshard
{
    /// <summary>The constants of the wire protocol.</summary>
    internal static class Protocol
    {
        public const int Version = 2;

        // A message is an array that starts with one of these tags.
        public const int Frame = 0;
        public const int Welcome = 1;
        public const int Goodbye = 2;
        public const int Hello = 3;
        public const int Move = 4;
        public const int Call = 5;
        public const int Ack = 6;
        public const int Bye = 7;
        public const int Camera = 8;
        public const int Ping = 9;
        public const int Pong = 10;
        public const int Redirect = 13;
        public const int Queued = 14;
        public const int Development = 15;
        public const int Steer = 16;
        public const int Fingerprint = 17;
        public const int Describe = 18;
        public const int Description = 19;

        // An edit is an array that starts with one of these.
        public const int Set = 0;
        public const int Delete = 1;
        public const int Splice = 2;

        public const int MaxMessageBytes = 8192;
        public const int MaxNesting = 8;
        public const int MaxNameLength = 64;
        public const int InputWindow = 128;
        public const int StepsPerUnit = 1024;
        public const int HalfTurn = 32767;
        public const int MotionBytes = 22;
        public const int MoveBytes = 30;
        public const int NoFacing = -32768;
        public const int StepBytes = 6;
        public const int ProgressBytes = 29;
        public const int MaxSteps = 64;

        /// <summary>Whether a client may connect again and resume its session after this goodbye.</summary>
        public static bool IsResumable(string code) =>
            code is "superseded" or "too_slow" or "timeout" or "unavailable" or "too_many" or "shutting_down";
    }
}
