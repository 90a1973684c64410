#nullable enable

namespace Worldshard
{
    using System;

    /// <summary>Where one step takes a player: "The movement rule" of the protocol's page.</summary>
    internal static class MovementRule
    {
        /// <summary>In cells. A step ends this far short of a wall.</summary>
        const double WallMargin = 1.0 / 256;

        public static Vector2d AfterStep(
            Vector2d start, double dx, double dy, double speed, double tickRate, Vector2d mapSize, KnownTerrain? terrain)
        {
            if (dx == 0 && dy == 0) return start;
            double length = Math.Sqrt(dx * dx + dy * dy);
            double toX = Math.Min(Math.Max(start.X + (float)(dx / length * speed) / tickRate, 0), mapSize.X);
            double toY = Math.Min(Math.Max(start.Y + (float)(dy / length * speed) / tickRate, 0), mapSize.Y);
            if (terrain == null) return new Vector2d(toX, toY);

            var origin = terrain.Bounds.Min;
            long row = terrain.IndexOf(start.Y, origin.Y);
            if (terrain.IsCellFree(terrain.IndexOf(start.X, origin.X), row) == false) return start;
            double x = Slide(terrain, start.X, toX, origin.X, row, alongX: true);
            return new Vector2d(x, Slide(terrain, start.Y, toY, origin.Y, terrain.IndexOf(x, origin.X), alongX: false));
        }

        /// <summary>Moves along one row or column, the lane. A cell that has not been sent counts as free.</summary>
        static double Slide(KnownTerrain terrain, double from, double to, double origin, long lane, bool alongX)
        {
            int way = Math.Sign(to - from);
            double last = Math.Floor((to - origin) / terrain.Cell + way * WallMargin);
            for (long cell = terrain.IndexOf(from, origin); way * (last - cell) > 0;)
            {
                cell += way;
                if ((alongX ? terrain.IsCellFree(cell, lane) : terrain.IsCellFree(lane, cell)) != false) continue;
                return way > 0
                    ? Math.Max(from, origin + (cell - WallMargin) * terrain.Cell)
                    : Math.Min(from, origin + (cell + 1 + WallMargin) * terrain.Cell);
            }
            return to;
        }
    }
}
