// Plays the awkward game. Each expected value must have the type of what is read, and equal it.

using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;
using Isles.Client;
using Worldshard;

static class Play
{
    const string Text = "a \"b\" \\ */ <c> & {d} `${e}` \\u0022\n\r\u2028\u2029\u0085\u202e\0 é 龍 🐉";

    static readonly List<Client> clients = new List<Client>();
    static readonly List<TypedEvent> events = new List<TypedEvent>();
    static readonly List<string> mismatches = new List<string>();

    static void Main(string[] arguments)
    {
        Game.Mismatched += mismatches.Add;
        foreach (string name in new[] { "ann", "ghost" })
        {
            clients.Add(Client.Connect(arguments[0], new ClientOptions { Name = name }));
        }
        var client = clients[0];
        Same(client.TypedMe(), null);
        client.EventReceived += sent => events.Add(sent.Typed());
        Until(() => client.Me != null && clients[1].Entities.Count == 3 && client.Entities.Count == 3);
        var me = (OwnHero)client.TypedMe()!;
        ReadProperties(me);
        ReadOthers(client, clients[1]);
        CountAllocations(client);
        CallCommands(me, (OwnGhost)clients[1].TypedMe()!);
        Same(string.Join("; ", mismatches), "");
        MeetANewerGame(client, me);
        Console.WriteLine($"resumes: {client.Resumes}, {client.State}");
        foreach (var each in clients) each.Dispose();
    }

    static void ReadProperties(OwnHero me)
    {
        Same((me.Name, me.Gold, me.Plan, me.Big), ("ann", 5, "north", 1L << 60));
        Same(me.Blob.SequenceEqual(new byte[] { 0, 255 }), true);
        Same((me.Scores[7], me.Stock[Rarity.Rare]), (1.5, 3));
        Same((me.Spot.X, me.Spot.New, me.Pair, me.Single.Item1, me.Eight.Item8), (1, 2, (1, "a"), 1, 8));
        Same((me.Bag[0].Name, me.Bag[0].Rarity, string.Concat(me.Bag[0].Tags)), ("rope", Rarity.Common, "ab"));
        Same((me.Perks, me.Mixed, me.Stance), (Perks.Swim | Perks.Fly, Mixed.Huge, HeroStance.Calm));
        Same((int)me.Mood, 1);
        Same((me.Held?.Content as Shield)?.Damage, 2);
        Same((me.Either.Content, me.Target), ("x", null));
        Same((me.Note.ToDo, me.Note.Note_, me.Note.ToString_), ("nap", null, null));
        Same((me.Born, me.Rest), ("2020-02-29", 1.5));
        Same((me.ToString_, me.ToString__, me.GetType_, me.GetHero, me.Hero, me.Namespace), (3, 4, 7, 8, 5, 6));
    }

    static void ReadOthers(Client client, Client ghost)
    {
        var others = client.Entities.Select(entity => entity.Typed()).ToList();
        var wolf = (WarWolf)others.OfType<Beast>().Single();
        Same((wolf.Hp, wolf.HP, wolf.Wolf_, wolf.Size, wolf.Orders), (30, 31, null, 1.5, null));
        Same((wolf.Armour.Content as string, wolf.Seed), ("hide", ulong.MaxValue));
        Same(others.OfType<龍>().Single().名前, "竜");
        Same(ghost.Entities[client.Id].Typed() is Hero { Plan: null, Name: "ann" }, true);
        Same(client.Me!.Typed() is Visitor, true);
    }

    static void CountAllocations(Client client)
    {
        double ReadAll()
        {
            var me = (OwnHero)client.TypedMe()!;
            double sum = me.Gold + me.Name.Length + me.Bag[0].Count + me.Scores[7] + me.Spot.X + me.Blob.Length;
            sum += (long)me.Perks + (int)me.Mood + (me.Target ?? 0) + (me.Held?.Content is Shield ? 1 : 0);
            foreach (var entity in client.Entities)
            {
                if (entity.Typed() is Beast beast) sum += beast.Hp + (beast.Orders?.Length ?? 0);
            }
            return sum;
        }

        double expected = 1001 * ReadAll(), found = ReadAll();
        long before = GC.GetAllocatedBytesForCurrentThread();
        for (int round = 0; round < 1000; round++) found += ReadAll();
        long bytes = GC.GetAllocatedBytesForCurrentThread() - before;
        Same(found, expected);
        Console.WriteLine($"allocated: {bytes}");
    }

    static void CallCommands(OwnHero me, OwnGhost ghost)
    {
        Same((Result(ghost.Haunt(3)), Result(ghost.Greet()), Result(me.Greet(times: 2))), (true, "hi", "hihi"));
        var lamp = Result(me.Stow(new Item("lamp", rarity: Rarity.Rare)));
        Same((lamp.Name, lamp.Count, lamp.Rarity, me.Bag.Count), ("lamp", 1, Rarity.Rare, 2));
        Same(Result(me.Stow(lamp)), lamp);
        Same((Result(me.Hold())?.Content as Sword)?.Damage, 9);
        Same(Result(me.Hold(new SwordOrShield(new Shield(4))))?.Content is Shield { Damage: 4 }, true);
        Same((Result(me.Hold(null)), me.Held), (null, null));
        Same(Result(me.SayItÉ("p", @this: true, params_: 7)) == Text, true);
        Same(Result(me.Close_())["any"][0].AsInt(), 1);

        var byMood = new Dictionary<Mood, IReadOnlyList<long?>> { [me.Mood] = new long?[] { 1, null } };
        var note = new Note("", note: 1, toString: null);
        var back = Result(me.Echo(new byte[] { 1 }, long.MinValue, (0.5, 1), Mood.Class, Mixed.Nothing, Perks.Fly, HeroStance.A, note, byMood));
        Same((back.Item1[0], back.Item2, back.Item3, back.Item4), ((byte)1, long.MinValue, (0.5, 1), Mood.Class));
        Same((back.Item5, back.Item6, back.Item7), (Mixed.Nothing, Perks.Fly, "a \"*/\n"));
        Same((back.Item8.Note_, back.Item8.ToValue().Count, back.Item9[me.Mood][1]), (1, 3, null));

        Until(() => events.Count == 5);
        Same(events[0] is LevelUp { Level: 2 } up ? up.Prize : null, lamp);
        Same(events[2] is Client_ { Name: "p", Entity: 7 } && events[3] is Value_, true);
        Same(events[4] is UnknownEvent { GameEvent: { Name: "undeclared" } }, true);

        var refused = me.Greet(times: 4);
        Until(() => refused.IsCompleted);
        Same((refused.Exception!.InnerException as CommandException)?.Code, "bad_arguments");

        // A game engine's main thread has a context, under which many continuations leave the thread.
        SynchronizationContext.SetSynchronizationContext(new EngineContext());
        var thread = me.Greet().ContinueWith(_ => Thread.CurrentThread, TaskContinuationOptions.ExecuteSynchronously);
        Same(Result(thread), Thread.CurrentThread);
    }

    static void MeetANewerGame(Client client, OwnHero me)
    {
        Console.WriteLine($"current: {Game.IsCurrent(client)}");
        client.FingerprintChanged += _ => Console.WriteLine($"current: {Game.IsCurrent(client)}");
        Console.WriteLine("save now");
        Until(() => !Game.IsCurrent(client));
        var closed = me.Close();
        Until(() => closed.IsCompletedSuccessfully && client.Entities.Count == 4 && events.Count == 6);
        Same(client.Entities.Select(entity => entity.Typed()).OfType<UnknownEntity>().Single().Entity.Kind, "Bear");
        Same(events[5] is UnknownEvent { GameEvent: { Name: "roar" } }, true);
        Same(((long)me.Bag[0].Rarity, me.Stance, me.Namespace), (3, HeroStance.Unrecognized, 0));

        var later = Client.Connect(client.Url, new ClientOptions { Name = "bob" });
        clients.Add(later);
        Until(() => later.Me != null);
        Same((((OwnHero)later.TypedMe()!).Hero, Game.IsCurrent(later)), (0, false));
        foreach (string text in mismatches) Console.WriteLine(text.Split(". ")[0]);
        Same(Result(me.Greet()), "hi");
    }

    static void Same<T>(T found, T expected, [CallerLineNumber] int line = 0)
    {
        if (!Equals(found, expected)) throw new Exception($"line {line}: {found} is not {expected}");
    }

    static T Result<T>(Task<T> task, [CallerLineNumber] int line = 0)
    {
        Until(() => task.IsCompleted, line);
        return task.Result;
    }

    static void Until(Func<bool> holds, [CallerLineNumber] int line = 0)
    {
        for (var deadline = DateTime.UtcNow.AddSeconds(60); !holds(); Thread.Sleep(5))
        {
            if (DateTime.UtcNow > deadline) throw new TimeoutException($"line {line}");
            foreach (var client in clients) client.Poll();
        }
    }

    sealed class EngineContext : SynchronizationContext { }
}
