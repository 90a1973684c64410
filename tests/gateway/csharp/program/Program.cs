// Runs the methods of Commands for a test. A line of input is [name, argument, ...] and one of output
// is [error or nil, result], both as msgpack in base64.
using System;
using System.Linq;
using System.Reflection;
using Worldshard;

static class Program
{
    static void Main()
    {
        var commands = new Commands();
        while (Console.ReadLine() is string line)
        {
            var request = Value.Unpack(Convert.FromBase64String(line));
            Value answer;
            try
            {
                var arguments = request.Items.Skip(1).Cast<object>().ToArray();
                object? result = typeof(Commands).GetMethod(request[0].AsString())!.Invoke(commands, arguments);
                answer = Value.List(Value.Null, result is Value value ? value : Value.Null);
            }
            catch (TargetInvocationException thrown)
            {
                answer = Value.List($"{thrown.InnerException!.GetType().Name}: {thrown.InnerException.Message}", Value.Null);
            }
            Console.WriteLine(Convert.ToBase64String(answer.Pack()));
        }
    }
}
