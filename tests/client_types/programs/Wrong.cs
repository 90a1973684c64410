// Each marked line must fail to compile, and no other.

using System.Threading.Tasks;
using GameTypes;
using Worldshard;

static class Wrong
{
    static async Task Commands(OwnVisitor visitor, OwnHero hero, OwnGhost ghost)
    {
        await visitor.Greet();
        await hero.Greet(times: 2);
        await visitor.Great(); // wrong
        await visitor.Greet(time: 1); // wrong
        await visitor.Greet("1"); // wrong
        await visitor.Greet(1.5); // wrong
        await visitor.Haunt(1); // wrong
        long length = await visitor.Greet(); // wrong
        await ghost.Haunt(1);
        await ghost.Haunt(); // wrong
        await hero.Haunt(1); // wrong
        await hero.Stow(new Item("rope", rarity: Rarity.Rare));
        await hero.Stow(new Item(count: 2)); // wrong
        await hero.Stow(new Item("rope", rarity: 3)); // wrong
        await hero.Stow(new Item("rope", colour: 3)); // wrong
        await hero.Stow(null); // wrong
        await hero.Hold(new Item("rope")); // wrong
        var nothing = await hero.Close(); // wrong
        _ = (await hero.Stow(new Item("rope"))).Weight; // wrong
    }

    static void Properties(Entity entity, Beast beast, Hero other, OwnHero me)
    {
        _ = entity.Typed().Hp; // wrong
        _ = entity.Typed() is Wolff; // wrong
        _ = entity.Typed() is OwnHero; // wrong
        _ = beast.Hp + me.Gold + me.Plan.Length + other.Plan?.Length;
        _ = beast.Wolf; // wrong
        _ = beast.Secret; // wrong
        _ = beast.Orders.Length; // wrong
        beast.Hp = 1; // wrong
        _ = other.Gold; // wrong
        _ = other.Greet(); // wrong
        _ = other.Plan.Length; // wrong
        int big = other.Big; // wrong
        long target = other.Target; // wrong
        _ = other.Pair.Item3; // wrong
        _ = other.Held.Content; // wrong
        _ = other.Stance == "calm"; // wrong
        _ = other.Scores["7"]; // wrong
    }

    static void Events(GameEvent sent, LevelUp up)
    {
        _ = sent.Typed() is LevelDown; // wrong
        _ = sent.Typed().Level; // wrong
        _ = up.Level + up.Prize?.Count;
        _ = up.Levels; // wrong
        _ = up.Prize.Count; // wrong
    }
}
