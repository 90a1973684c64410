#nullable enable

namespace Worldshard
{
    using System;
    using System.Collections.Generic;

    /// <summary>The walls that a client has been sent. It never changes: more of them make a new one.</summary>
    public sealed class KnownTerrain
    {
        /// <summary>The side of a block, in cells.</summary>
        const int Block = 32;

        readonly Dictionary<long, byte[]> blocks = new Dictionary<long, byte[]>();
        readonly double columns, rows;

        internal KnownTerrain(Value terrain, long tick, KnownTerrain? earlier)
        {
            Value bounds = terrain[1], window = terrain[2];
            Cell = terrain[0].AsDouble();
            if (!(Cell > 0)) throw new FormatException("its terrain has no cell size");
            Bounds = new Area(
                new Vector2d(bounds[0].AsDouble(), bounds[1].AsDouble()),
                new Vector2d(bounds[2].AsDouble(), bounds[3].AsDouble()));
            columns = Math.Round((Bounds.Max.X - Bounds.Min.X) / Cell);
            rows = Math.Round((Bounds.Max.Y - Bounds.Min.Y) / Cell);
            int column0 = window[0].AsInt(), row0 = window[1].AsInt(), column1 = window[2].AsInt(), row1 = window[3].AsInt();
            Known = new Area(CornerOf(column0, row0), CornerOf(column1, row1));
            ChangedAt = tick;

            void Keep(long column, long row, byte[] bits)
            {
                if (bits.Length != Block * Block / 8) throw new FormatException("its terrain has a broken block");
                if (column0 <= column && column < column1 && row0 <= row && row < row1) blocks[Key(column, row)] = bits;
            }

            if (earlier != null)
            {
                foreach (var block in earlier.blocks) Keep(block.Key & uint.MaxValue, block.Key >> 32, block.Value);
            }
            foreach (var block in terrain[3].AsArray()) Keep(block[0].AsInt(), block[1].AsInt(), block[2].AsBytes());
        }

        /// <summary>The side of a cell.</summary>
        public double Cell { get; }

        /// <summary>The whole terrain.</summary>
        public Area Bounds { get; }

        /// <summary>The part that has been sent.</summary>
        public Area Known { get; }

        /// <summary>The tick of the frame that brought it.</summary>
        public long ChangedAt { get; }

        /// <summary>Whether a point can be stood on, or null if its cell has not been sent.</summary>
        public bool? IsFree(double x, double y)
        {
            if (!(Bounds.Min.X <= x && x < Bounds.Max.X && Bounds.Min.Y <= y && y < Bounds.Max.Y)) return false;
            return IsCellFree(IndexOf(x, Bounds.Min.X), IndexOf(y, Bounds.Min.Y));
        }

        /// <summary>The same for a cell, counted from the lowest corner of <see cref="Bounds"/>.</summary>
        public bool? IsCellFree(long column, long row)
        {
            if (!(0 <= column && column < columns && 0 <= row && row < rows)) return false;
            if (!blocks.TryGetValue(Key(column / Block, row / Block), out var bits)) return null;
            int place = (int)(row % Block * Block + column % Block);
            return (bits[place >> 3] & (0x80 >> (place & 7))) == 0;
        }

        internal long IndexOf(double at, double origin) => (long)Math.Floor((at - origin) / Cell);

        static long Key(long column, long row) => row << 32 | column;

        Vector2d CornerOf(int column, int row) => new Vector2d(
            Math.Min(Bounds.Min.X + Block * Cell * column, Bounds.Max.X),
            Math.Min(Bounds.Min.Y + Block * Cell * row, Bounds.Max.Y));
    }
}
