// A queue of four bytes. With BUG defined, it takes a byte even when it is full.
module fifo (input clk, input push, input pop, input [7:0] data, output [7:0] head);
  reg [7:0] cells [0:3];
  reg [1:0] first = 0, free = 0;
  reg [2:0] count = 0;

  wire gives = pop && count != 0;
`ifdef BUG
  wire takes = push;
`else
  wire takes = push && count != 4;
`endif
  assign head = cells[first];

  always @(posedge clk) begin
    if (takes) cells[free] <= data;
    free <= free + takes;
    first <= first + gives;
    count <= count + takes - gives;
  end

  always @* begin
    bounded: assert (count <= 4);
    in_step: assert (free == ((first + count) & 3));
  end
endmodule
