//! From sqlparser's tree to ours.

use regex::{Regex, RegexBuilder};
use sqlparser::ast::{self, AccessExpr, BinaryOperator as Op, Expr as Sql, UnaryOperator};
use weirstat_record::{Fields, Number, Path, Step, json};

use crate::eval::Node;
use crate::functions::Function;
use crate::operators::{Arithmetic, Comparison};
use crate::syntax::{MAX_DEPTH, too_deep};

type Compiled = Result<Node, String>;

/// Gives the tree and the slots of its required fields.
pub fn compile(sql: &Sql, fields: &mut Fields) -> Result<(Node, Vec<usize>), String> {
    let mut compiler = Compiler { fields, required: Vec::new(), depth: 0 };
    Ok((compiler.node(sql)?, compiler.required))
}

struct Compiler<'a> {
    fields: &'a mut Fields,
    required: Vec<usize>,
    depth: usize,
}

impl Compiler<'_> {
    fn node(&mut self, sql: &Sql) -> Compiled {
        self.depth += 1;
        let node = if self.depth > MAX_DEPTH { Err(too_deep()) } else { self.translate(sql) };
        self.depth -= 1;
        node
    }

    fn boxed(&mut self, sql: &Sql) -> Result<Box<Node>, String> {
        self.node(sql).map(Box::new)
    }

    /// Compiles a part whose fields the user expects to be missing at times.
    fn optional<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.required.len();
        let compiled = compile(self);
        self.required.truncate(before);
        compiled
    }

    fn translate(&mut self, sql: &Sql) -> Compiled {
        Ok(match sql {
            Sql::Identifier(_) | Sql::CompoundIdentifier(_) | Sql::CompoundFieldAccess { .. } => {
                let steps = path(sql)?;
                if steps.len() > MAX_DEPTH {
                    return Err(too_deep());
                }
                let slot = self.fields.slot(Path(steps));
                self.required.push(slot);
                Node::Field(slot)
            }
            Sql::Value(value) => constant(&value.value)?,
            Sql::Nested(inner) => self.node(inner)?,
            Sql::UnaryOp { op: UnaryOperator::Not, expr } => Node::Not(self.boxed(expr)?),
            Sql::UnaryOp { op: op @ (UnaryOperator::Minus | UnaryOperator::Plus), expr } => {
                let op = if *op == UnaryOperator::Minus { Arithmetic::Subtract } else { Arithmetic::Add };
                Node::Arithmetic(op, Box::new(Node::Number(Number::Int(0))), self.boxed(expr)?)
            }
            Sql::BinaryOp { op: op @ (Op::And | Op::Or), .. } => self.chain(sql, op)?,
            Sql::BinaryOp { left, op, right } => binary(self.boxed(left)?, op, self.boxed(right)?)?,
            Sql::IsNull(inner) | Sql::IsNotNull(inner) => {
                let inner = self.optional(|compiler| compiler.boxed(inner))?;
                negate(matches!(sql, Sql::IsNotNull(_)), Node::IsNull(inner))
            }
            Sql::IsTrue(inner) | Sql::IsNotTrue(inner) => {
                negate(matches!(sql, Sql::IsNotTrue(_)), Node::Is(self.boxed(inner)?, true))
            }
            Sql::IsFalse(inner) | Sql::IsNotFalse(inner) => {
                negate(matches!(sql, Sql::IsNotFalse(_)), Node::Is(self.boxed(inner)?, false))
            }
            Sql::In { expr, target: ast::InTarget::List(list), negated, .. } => {
                let list = list.iter().map(|item| self.node(item)).collect::<Result<_, _>>()?;
                negate(*negated, Node::In(self.boxed(expr)?, list))
            }
            Sql::Between { expr, negated, low, high } => {
                let (value, low, high) = (self.boxed(expr)?, self.boxed(low)?, self.boxed(high)?);
                negate(*negated, Node::Between(value, low, high))
            }
            Sql::Like { negated, any: false, expr, pattern, escape_char }
            | Sql::ILike { negated, any: false, expr, pattern, escape_char } => {
                let escape = escape_char.as_deref().map(quoted_text).transpose()?.and_then(|text| text.chars().next());
                let pattern = regex(&like_to_regex(quoted_text(pattern)?, escape), matches!(sql, Sql::ILike { .. }))?;
                negate(*negated, Node::Matches(self.boxed(expr)?, pattern))
            }
            Sql::Case { operand, conditions, else_result, .. } => {
                let arm = |arm: &ast::CaseWhen| Ok((self.node(&arm.condition)?, self.node(&arm.result)?));
                let arms = conditions.iter().map(arm).collect::<Result<_, String>>()?;
                let subject = operand.as_deref().map(|operand| self.boxed(operand)).transpose()?;
                let otherwise = else_result.as_deref().map_or(Ok(Node::Null), |result| self.node(result))?;
                Node::Case(subject, arms, Box::new(otherwise))
            }
            Sql::Function(call) => self.call(call)?,
            _ => return Err("this kind of SQL is not supported in an expression".to_owned()),
        })
    }

    /// A run of ANDs or of ORs becomes one node, so its length does not count as depth.
    fn chain(&mut self, mut sql: &Sql, chained: &Op) -> Compiled {
        let mut terms = Vec::new();
        while let Sql::BinaryOp { left, op, right } = sql
            && op == chained
        {
            terms.push(&**right);
            sql = left;
        }
        terms.push(sql);
        let terms = terms.into_iter().rev().map(|term| self.node(term)).collect::<Result<_, _>>()?;
        Ok(Node::Chain { terms, decided_by: *chained == Op::Or })
    }

    fn call(&mut self, call: &ast::Function) -> Compiled {
        let name = call.name.to_string().to_lowercase();
        let mut arguments = Vec::new();
        if let ast::FunctionArguments::List(list) = &call.args {
            for argument in &list.args {
                let ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(argument)) = argument else {
                    return Err(format!("each argument of {name}() must be an expression"));
                };
                arguments.push(argument);
            }
        }
        let function = Function::find(&name, arguments.len())?;
        let compile_all = |compiler: &mut Self| -> Result<Vec<_>, _> {
            arguments.iter().map(|argument| compiler.node(argument)).collect()
        };
        Ok(match function {
            Function::Coalesce => Node::Coalesce(self.optional(compile_all)?),
            Function::RegexpLike => Node::Matches(self.boxed(arguments[0])?, regex(quoted_text(arguments[1])?, false)?),
            Function::Concat => Node::Concat(compile_all(self)?),
            Function::Strict(apply) => Node::Call(apply, compile_all(self)?),
        })
    }
}

fn path(sql: &Sql) -> Result<Vec<Step>, String> {
    let key = |name: &ast::Ident| Step::Key(name.value.clone());
    let step = |access: &AccessExpr| match access {
        AccessExpr::Dot(inner) => path(inner).ok(),
        AccessExpr::Subscript(ast::Subscript::Index { index: Sql::Value(index) }) => match &index.value {
            ast::Value::Number(digits, _) => Some(vec![Step::Index(digits.parse().ok()?)]),
            ast::Value::SingleQuotedString(name) => Some(vec![Step::Key(name.clone())]),
            _ => None,
        },
        AccessExpr::Subscript(_) => None,
    };
    match sql {
        Sql::Identifier(name) => Some(vec![key(name)]),
        Sql::CompoundIdentifier(names) => Some(names.iter().map(key).collect()),
        Sql::CompoundFieldAccess { root, access_chain } => {
            let steps: Option<Vec<_>> = [path(root).ok()].into_iter().chain(access_chain.iter().map(step)).collect();
            steps.map(|steps| steps.concat())
        }
        _ => None,
    }
    .ok_or_else(|| "a path is names and whole-number indexes from 0, such as geometry.coordinates[2]".to_owned())
}

fn constant(value: &ast::Value) -> Compiled {
    Ok(match value {
        ast::Value::Null => Node::Null,
        ast::Value::Boolean(truth) => Node::Bool(*truth),
        ast::Value::SingleQuotedString(text) => Node::Text(text.clone()),
        ast::Value::Number(digits, _) => match Number::parse(digits) {
            // An id too long for 128 bits keeps its digits.
            Some(Number::Float(float)) if float.abs() > 1e38 && json::is_number(digits) => {
                Node::Literal(digits.clone())
            }
            number => Node::Number(number.ok_or_else(|| format!("{digits} is not a finite number"))?),
        },
        other => return Err(format!("{other} is not a number, text in single quotes, true, false or null")),
    })
}

fn binary(left: Box<Node>, op: &Op, right: Box<Node>) -> Compiled {
    Ok(match op {
        Op::Plus => Node::Arithmetic(Arithmetic::Add, left, right),
        Op::Minus => Node::Arithmetic(Arithmetic::Subtract, left, right),
        Op::Multiply => Node::Arithmetic(Arithmetic::Multiply, left, right),
        Op::Divide => Node::Arithmetic(Arithmetic::Divide, left, right),
        Op::Modulo => Node::Arithmetic(Arithmetic::Remainder, left, right),
        Op::Eq => Node::Equal(left, right),
        Op::NotEq => negate(true, Node::Equal(left, right)),
        Op::Lt => Node::Compare(Comparison::Less, left, right),
        Op::LtEq => Node::Compare(Comparison::AtMost, left, right),
        Op::Gt => Node::Compare(Comparison::Less, right, left),
        Op::GtEq => Node::Compare(Comparison::AtMost, right, left),
        Op::StringConcat => Node::Call(crate::functions::join, vec![*left, *right]),
        _ => return Err(format!("the operator {op} is not supported")),
    })
}

fn negate(negated: bool, node: Node) -> Node {
    if negated { Node::Not(Box::new(node)) } else { node }
}

fn quoted_text(sql: &Sql) -> Result<&str, String> {
    match sql {
        Sql::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(text), .. }) => Ok(text),
        _ => Err("a pattern must be text in single quotes".to_owned()),
    }
}

fn regex(pattern: &str, ignore_case: bool) -> Result<Regex, String> {
    let built = RegexBuilder::new(pattern).case_insensitive(ignore_case).build();
    built.map_err(|error| format!("not a valid pattern: {}", error.to_string().lines().last().unwrap_or_default()))
}

fn like_to_regex(pattern: &str, escape: Option<char>) -> String {
    let (mut regex, mut chars) = (String::from("(?s)^"), pattern.chars());
    while let Some(c) = chars.next() {
        regex += &match c {
            _ if Some(c) == escape => regex::escape(&chars.next().unwrap_or(c).to_string()),
            '%' => ".*".to_owned(),
            '_' => ".".to_owned(),
            _ => regex::escape(&c.to_string()),
        };
    }
    regex + "$"
}
